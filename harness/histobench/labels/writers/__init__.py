"""Predictions as files for other programs: masks, and outlines as GeoJSON."""
