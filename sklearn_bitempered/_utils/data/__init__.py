"""Checked rows, and the ways to cut them up."""
