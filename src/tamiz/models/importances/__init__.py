"""Estimates of the rise in a trained model's cost when a column goes, one module for each kind."""
