"""The built-in example: a shop's support messages, each to be turned into a JSON ticket."""
