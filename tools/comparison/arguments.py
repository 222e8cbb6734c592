"""Command-line arguments that the tools share."""

import argparse
from pathlib import Path

from .programs import ROOT


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f'"{text}" is not a positive integer')
    return int(text)


def add_document(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--document", metavar="FILE", type=Path, default=ROOT / "BENCHMARKS.md",
                        help="default: BENCHMARKS.md; the charts go to docs/charts beside it")
