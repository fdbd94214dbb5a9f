"""The embedded criterion: each column's worth is read from one trained model."""
