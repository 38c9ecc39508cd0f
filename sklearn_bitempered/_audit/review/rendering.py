"""Lay a summary out as text or as HTML."""

from html import escape
from typing import NamedTuple


class Section(NamedTuple):
    title: str
    table: list[list[str]]  # the first row is the header


class Summary(NamedTuple):
    heading: str
    findings: list[str]
    sections: list[Section]
    advice: str


def as_text(summary: Summary) -> str:
    lines = [summary.heading, *summary.findings]
    for title, table in summary.sections:
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        lines.append(f"{title}:")
        lines += [("  " + "  ".join(map(str.ljust, row, widths))).rstrip() for row in table]
    return "\n".join([*lines, summary.advice])


def as_html(summary: Summary) -> str:
    def cells(tag: str, row: list[str]) -> str:
        style = "text-align: left; padding: 0.15em 1.2em 0.15em 0"
        return "".join(f'<{tag} style="{style}">{_as_plain(cell)}</{tag}>' for cell in row)

    findings = "".join(f"<li>{_as_plain(line)}</li>" for line in summary.findings)
    parts = [f"<p><strong>{summary.heading}</strong></p><ul>{findings}</ul>"]
    for title, (header, *rows) in summary.sections:
        body = "".join(f"<tr>{cells('td', row)}</tr>" for row in rows)
        parts.append(
            f"<p><strong>{title}</strong></p>"
            f"<table><thead><tr>{cells('th', header)}</tr></thead><tbody>{body}</tbody></table>"
        )
    parts.append(f"<p>{_as_plain(summary.advice)}</p>")
    # These classes keep a notebook from typesetting what lies between two dollar signs.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _as_plain(text: str) -> str:
    return escape(text).replace("\n", " ")
