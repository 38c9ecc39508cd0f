"""BiTemperedClassifier: linear models and MLPs, their objective, penalty and stream."""

# Files that releases up to 0.4.0 stored look for the class here.
from .estimator import BiTemperedClassifier as BiTemperedClassifier
