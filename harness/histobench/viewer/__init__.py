"""`histobench view`: the cases of some runs, or the slides that `predict` mapped, in a browser."""
