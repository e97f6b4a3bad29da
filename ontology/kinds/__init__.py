"""The records of each kind of answer. The files in ``terms/`` define what each term means."""
