"""Hydra's YAML: the defaults, the budgets and the named sets of metrics."""
