"""KL-Miner: the table of two attributes under each condition."""
