"""Ways to choose columns: a criterion joined to a search, and those that have no `J`."""
