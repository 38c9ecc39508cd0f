"""Running an audit: from a table and its labels to a LabelAudit."""
