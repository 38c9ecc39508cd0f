"""Present an audit: its summary, the reasons for each suspect, and sheets to recheck."""
