"""Episodes in logs: EMDO and EMDO-Rules, WINEPI and MINEPI, and a time-shift test."""
