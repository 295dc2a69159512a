"""Predicted blocks and labels in, an evaluation out."""
