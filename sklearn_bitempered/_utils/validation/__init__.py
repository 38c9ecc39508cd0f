"""Checks on what users pass in."""
