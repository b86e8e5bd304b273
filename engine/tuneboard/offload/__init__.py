"""Keeping tensors off the device while they are not needed."""
