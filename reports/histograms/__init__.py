"""The pages' parts on histograms."""
