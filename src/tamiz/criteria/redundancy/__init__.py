"""Selection without a target: the columns from which the others can be rebuilt."""
