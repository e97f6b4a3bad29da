"""The analyst's summary: its Markdown, and the findings that it cites."""
