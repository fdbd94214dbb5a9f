"""What would flatter a selection: leaks, batches and made-up rows."""
