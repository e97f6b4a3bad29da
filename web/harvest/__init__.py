"""Published reports, fetched from folders, addresses and endpoints."""
