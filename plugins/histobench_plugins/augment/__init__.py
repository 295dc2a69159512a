"""Augmentation policies, on albumentations."""
