"""Starting torch and Keras on the right device."""
