"""The consistency criterion."""
