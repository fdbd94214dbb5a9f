"""Exhaustive search and branch and bound."""
