"""The `Table` that every method reads: its columns, its `Target` and its `Rows`."""
