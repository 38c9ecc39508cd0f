"""Optimisers and stopping rules. They see callables and arrays only."""
