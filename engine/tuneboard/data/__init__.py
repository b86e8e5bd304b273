"""Sources to records, to tokens and labels, to the step plan, to batches."""
