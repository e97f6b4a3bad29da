"""Files and frames in, typed tables and logs out."""
