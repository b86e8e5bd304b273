"""Tuneboard's dashboard. It holds no run state and loads no torch."""
