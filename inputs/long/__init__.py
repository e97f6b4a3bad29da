"""Long tables of time, tag and value, made into a column for each tag."""
