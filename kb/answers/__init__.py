"""Each kind of answer: as a frame for the analyst, and as records for a report."""
