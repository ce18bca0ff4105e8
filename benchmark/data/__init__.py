"""Data sets: files, classes and splits."""
