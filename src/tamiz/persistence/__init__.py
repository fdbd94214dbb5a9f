"""The saved format of selections and extractions."""
