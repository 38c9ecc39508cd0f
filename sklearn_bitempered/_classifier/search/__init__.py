"""The search of BiTemperedClassifierCV: candidates, fits to the folds, scores and results."""
