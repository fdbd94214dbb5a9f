"""The wrapper's fast path: kernels that reproduce a model's scores without refitting it."""
