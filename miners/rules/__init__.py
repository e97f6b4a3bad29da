"""4ft-Miner and SD4ft-Miner: GUHA rules on tables."""
