"""A subset is worth a model's cross-validated score: by refitting, or by a compiled kernel."""
