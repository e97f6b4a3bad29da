"""The cache, the cluster, compiled kernels and progress. Nothing here knows of mining."""
