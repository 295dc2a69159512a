"""A reader for each format of annotation. `drawings.py` chooses among those for drawn objects."""
