"""Plain, slow implementations of the definitions, which the fast paths must equal."""
