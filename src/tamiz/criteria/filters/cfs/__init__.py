"""Correlation-based feature selection."""
