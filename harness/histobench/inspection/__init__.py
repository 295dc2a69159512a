"""A data set, drawn for its owner to look at."""
