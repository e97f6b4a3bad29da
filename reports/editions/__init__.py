"""What has changed since the edition before: on pages, in a list and in a feed."""
