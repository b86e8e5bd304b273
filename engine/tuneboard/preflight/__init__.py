"""What a run would train on and how much memory it would need, found without loading any weights."""
