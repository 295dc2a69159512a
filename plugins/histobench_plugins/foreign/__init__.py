"""Matching the classes of another tool's network or files to the data set's."""
