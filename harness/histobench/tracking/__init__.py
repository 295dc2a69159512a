"""Weights & Biases as a view of the records. Only what these modules name is sent."""
