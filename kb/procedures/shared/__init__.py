"""Parts that procedures are built from."""
