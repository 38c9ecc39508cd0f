"""What an audit knows and shows: its record, row keys, figures, summary, sheets and workbook."""
