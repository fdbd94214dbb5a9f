"""What all code that trains a model shares: folds, scorings, preparation and training."""
