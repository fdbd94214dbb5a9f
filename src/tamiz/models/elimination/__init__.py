"""Linear models that are updated, not refitted, as an elimination drops their columns."""
