"""The search for conditions that CF-Miner, KL-Miner and Ac4ft-Miner share."""
