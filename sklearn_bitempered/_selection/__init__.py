"""Folds, the search over a family of models, and out-of-fold probabilities."""
