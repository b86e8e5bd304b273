"""Answers the rows of a file with a trained model, and writes them out with the answers beside them."""
