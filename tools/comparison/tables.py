"""Markdown tables and lists, and the marked sections of a document that hold them."""

import textwrap
from pathlib import Path

from .results import Failure

CHART_DIRECTORY = Path("docs/charts")  # from the document


def table(header: list[str], rows: list[list[str]]) -> str:
    return "\n".join("| " + " | ".join(row) + " |" for row in (header, ["---"] * len(header), *rows))


def bullets(items: list[str]) -> str:
    return "\n".join(textwrap.fill(item, 120, initial_indent="- ", subsequent_indent="  ", break_on_hyphens=False)
                     for item in items)


def paragraph(text: str) -> str:
    return textwrap.fill(text, 120, break_on_hyphens=False, break_long_words=False)


def outcome_text(outcome: str) -> str:
    return "**missed**" if outcome == "missed" else outcome


def replace_section(document: str, name: str, content: str) -> str:
    begin, end = f"<!-- begin {name} -->", f"<!-- end {name} -->"
    before, _, rest = document.partition(begin)
    _, found, after = rest.partition(end)
    if not found:
        raise Failure(f"the document lacks the markers {begin} and {end}")
    return f"{before}{begin}\n{content}\n{end}{after}"
