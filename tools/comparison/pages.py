"""Writes the pages' marked sections and the data files, in the repository or under another root."""

import csv
from pathlib import Path

from .programs import ROOT
from .tables import replace_section

DATA_DIRECTORY = Path("docs/results")


def source(root: Path, path: Path | str) -> Path:
    """A file that `root` lacks is read from the repository."""
    return root / path if (root / path).exists() else ROOT / path


def rewrite(root: Path, page: str, sections: dict[str, str]) -> None:
    content = source(root, page).read_text()
    for name, section in sections.items():
        content = replace_section(content, name, section)
    (root / page).parent.mkdir(parents=True, exist_ok=True)
    (root / page).write_text(content)


def write_data(root: Path, name: str, rows: list[list[str]]) -> None:
    path = root / DATA_DIRECTORY / f"{name}.csv"
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w") as file:
        csv.writer(file, lineterminator="\n").writerows(rows)
