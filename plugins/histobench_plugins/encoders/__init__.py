"""Plain vision transformers as encoders, for `vit` and `probe`."""
