"""A trained run, applied to slides that have no labels."""
