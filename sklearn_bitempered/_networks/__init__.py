"""Linear models and MLPs: plain functions on checked rows."""
