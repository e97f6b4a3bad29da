"""Files and frames to tables of attributes."""
