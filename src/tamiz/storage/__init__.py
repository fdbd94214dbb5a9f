"""Saved selections and extractions."""
