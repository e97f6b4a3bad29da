"""Speed and memory, as ratios to a peer or to a smaller job in the same run."""
