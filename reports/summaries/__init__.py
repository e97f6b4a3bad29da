"""The summary that a page opens with: the analyst's own, or else a draft."""
