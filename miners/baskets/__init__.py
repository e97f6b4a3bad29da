"""Rules among the items of baskets, counted where they occur and nowhere else."""
