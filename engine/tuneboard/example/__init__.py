"""The built-in example datasets, and the scripts that write them."""
