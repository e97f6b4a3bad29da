"""The public functions, the study file, and the collections of findings."""
