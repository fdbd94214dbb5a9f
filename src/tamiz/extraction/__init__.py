"""New columns made from all of the old ones: linear projections, and kernel ones."""
