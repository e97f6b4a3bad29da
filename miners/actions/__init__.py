"""Ac4ft-Miner: two rules that differ only in what can be changed."""
