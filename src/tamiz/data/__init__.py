"""Files and frames, and the `Table` that criteria read."""
