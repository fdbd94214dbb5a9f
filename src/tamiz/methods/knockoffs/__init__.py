"""The columns that add something to all the others, at a false discovery rate."""
