"""Makes datasets, and finds the wrong rows in them."""
