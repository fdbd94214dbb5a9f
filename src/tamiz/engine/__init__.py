"""What stands between a criterion and a search: limits, evaluation, budget and records."""
