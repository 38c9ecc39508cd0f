"""General utilities, which do not depend on the classifiers."""
