"""Loading a model, and the fast ways of running it."""
