"""What the pages of histograms, trends and actions share."""
