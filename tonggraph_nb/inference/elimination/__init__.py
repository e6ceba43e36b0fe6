"""Sum-product variable elimination, with a record of each step."""
