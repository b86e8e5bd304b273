"""The settings form: what was typed, the field of each setting, and its errors."""
