"""The built-in methods, augmentations and metrics. They use `histobench.api`, as any other plugin does."""
