"""The parts of a saved file, as docs/saving.md defines them. They know no estimator."""
