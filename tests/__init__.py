"""A package, so that another one of this name among the dependencies cannot hide it."""
