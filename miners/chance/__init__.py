"""What chance alone would give in a log, for all the miners of logs."""
