"""Estimating a slide's stains, and normalising them."""
