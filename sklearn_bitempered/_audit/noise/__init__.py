"""The model of label noise. It sees arrays only."""
