"""The scikit-learn selector, which joins a table, a criterion and a search."""
