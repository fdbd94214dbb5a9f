"""The kinds of `Target`, and their losses."""
