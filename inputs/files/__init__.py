"""Files and frames to sheets: columns of cells, read as numbers, labels or times."""
