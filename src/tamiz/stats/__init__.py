"""Significance tests, corrections for many tests, and intervals."""
