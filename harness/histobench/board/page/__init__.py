"""index.html. Its templates are in `board/templates`."""
