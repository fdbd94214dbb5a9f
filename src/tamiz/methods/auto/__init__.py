"""The default method: the fewest columns that predict about as well as all of them."""
