"""Criteria that follow from means and covariances."""
