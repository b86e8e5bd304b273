"""The four tabs, and the views that their addresses lead to."""
