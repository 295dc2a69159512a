"""The field's own tools for nuclei, each through its makers' package."""
