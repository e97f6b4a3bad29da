"""The drivers of an outcome: a generalised additive model, by stepwise selection of terms."""
