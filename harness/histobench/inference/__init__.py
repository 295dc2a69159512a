"""A model and a slide in, predicted blocks out: the one path for scoring and for `predict`."""
