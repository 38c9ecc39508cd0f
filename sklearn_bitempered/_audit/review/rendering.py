"""Lay a summary out as text or as HTML."""

from html import escape
from typing import NamedTuple

import pandas as pd


class Summary(NamedTuple):
    heading: str
    findings: list[str]
    tables: dict[str, pd.DataFrame]  # of strings, by title
    advice: str

    def as_text(self) -> str:
        lines = [self.heading, *self.findings]
        for title, table in self.tables.items():
            widths = [2 + max(map(len, [header, *cells])) for header, cells in table.items()]
            lines += [f"{title}:", table.to_string(index=False, col_space=widths)]
        return "\n".join([*lines, self.advice])

    def as_html(self) -> str:
        findings = "".join(f"<li>{escape(line)}</li>" for line in self.findings)
        parts = [f"<p><strong>{self.heading}</strong></p><ul>{findings}</ul>"]
        for title, table in self.tables.items():
            parts += [f"<p><strong>{title}</strong></p>", table.to_html(index=False, border=0)]
        parts.append(f"<p>{escape(self.advice)}</p>")
        # These classes keep a notebook from typesetting what lies between two dollar signs.
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'
