"""A site's reports from month to month: what is kept, and what has changed."""
