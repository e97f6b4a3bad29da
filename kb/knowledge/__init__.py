"""Expert knowledge held against data: consequences, the filter, verdicts and synthesis."""
