"""Checks on the labels, votes, answers and predictions that an audit is given."""
