"""methods.md."""
