"""Cases and a recipe in, a model out."""
