"""Named models, preparing columns for a model, fitting and scoring."""
