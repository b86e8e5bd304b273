"""Saving and restoring weights and training state."""
