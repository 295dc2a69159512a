"""The plots, for the page and for a paper."""
