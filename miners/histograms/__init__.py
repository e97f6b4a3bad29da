"""CF-Miner: the histogram of an attribute under each condition."""
