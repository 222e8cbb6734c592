"""Reads the public headers. They are formatted by clang-format, so a declaration starts in the first column."""

import re
import textwrap
from dataclasses import dataclass
from pathlib import Path

READING_ORDER = ("base pool task time fork parallel future group timer limiter rate chan mutex waitgroup "
                 "io stream tls process test").split()
PLUMBING = re.compile(r"SKUA_(\w+_H|_EXPORT|API|INLINE_API|SMALL_API|BEGIN_DECLS|END_DECLS)")

HIDDEN = re.compile(r" */\*\* @cond \*/.*?/\*\* @endcond \*/\n", re.DOTALL)
BEFORE = r"(?:/\*\* (?P<before>(?:(?!\*/).)*)\*/\n)?"
AFTER = r"(?: +/\*\*< (?P<after>.*?)\*/)?"
DECLARATION = re.compile(
    rf"^{BEFORE}(?:(?P<macro>#define SKUA_[^\n]*?)(?= +/\*\*<|$)"
    r"|(?P<record>typedef (?:struct|enum) \w+) \{\n(?P<members>.*?)^\} \w+;"
    rf"|(?P<plain>(?:typedef|SKUA_(?:INLINE_|SMALL_)?API) [^;{{]*?)(?:;| \{{)){AFTER}",
    re.DOTALL | re.MULTILINE)
MEMBER = re.compile(rf"^ +{BEFORE} *(?P<code>\w[^;\n]*?)(?:;|,(?= +/|$)){AFTER}", re.DOTALL | re.MULTILINE)

# What a comment may mark up: `code`, and the name of a call, type or macro.
MARKUP = re.compile(r"`(?P<code>[^`]+)`|\b(?P<name>(?:skua|SKUA)_\w+)(?P<call>\(\))?")
# An item of a list that gives errors, and then their cause.
ERROR_ITEM = re.compile(r"(`-E[A-Z]+`(?:(?:,| or) `-E[A-Z]+`)*),? (.*)")

Block = str | list[str]  # a paragraph, or the items of a list


class Fault(Exception):
    """A header that cannot be documented as it is."""


@dataclass
class Member:
    code: str
    text: str


@dataclass
class Entry:
    name: str
    code: str
    text: list[Block]
    members: list[Member]

    @property
    def is_call(self) -> bool:
        return not self.code.startswith(("typedef", "#define"))


@dataclass
class Header:
    stem: str
    summary: str
    text: list[Block]
    entries: list[Entry]


def blocks(comment: str) -> list[Block]:
    result: list[Block] = []
    for paragraph in re.sub(r"\n *\* ?", "\n", comment).strip().split("\n\n"):
        lead, *items = (" ".join(part.split()) for part in re.split(r"^- ", paragraph, flags=re.MULTILINE))
        result += [block for block in list[Block]([lead, items]) if block]
    return result


def comment_of(match: re.Match[str], name: str) -> list[Block]:
    text = blocks(match["before"] or match["after"] or "")
    if not text:
        raise Fault(f"{name} has no comment")
    return text


def wrap(code: str, width: int) -> str:
    """Breaks a declaration between its parameters, which stay aligned if there is room."""
    indent = code.find("(") + 1
    pieces = code.replace(" ", "\0").replace(",\0", ", ")
    lines = textwrap.wrap(pieces, width, subsequent_indent=" " * indent, break_long_words=False)
    return "\n".join(lines).replace("\0", " ")


def read_members(record: str, body: str) -> list[Member]:
    return [Member(match["code"], str(comment_of(match, f"{record}'s {match['code']}")[0]))
            for match in MEMBER.finditer(body)]


def read_entries(source: str) -> list[Entry]:
    entries = []
    for match in DECLARATION.finditer(source):
        code = " ".join((match["macro"] or match["record"] or match["plain"]).split())
        code = re.sub(r"^SKUA_(INLINE_|SMALL_)?API ", "", code)
        name = code.split()[1].partition("(")[0] if match["macro"] else re.findall(r"\w+", code.partition("(")[0])[-1]
        if PLUMBING.fullmatch(name):
            continue
        members = read_members(name, match["members"] or "")
        code += f" {{ ... }} {name};" if match["record"] else ";" if match["plain"] else ""
        entries.append(Entry(name, code, comment_of(match, name), members))
    return entries


def read_header(path: Path) -> Header:
    source = HIDDEN.sub("", path.read_text())
    opening = re.match(r"/\*\* @file(.*?)\*/\n", source, re.DOTALL)
    if not opening:
        raise Fault(f"{path.name} has no @file comment")
    summary, *text = blocks(opening[1])
    return Header(path.stem, str(summary), text, read_entries(source[opening.end():]))


def read_headers(directory: Path) -> list[Header]:
    if unlisted := {path.stem for path in directory.glob("*.h")} - {"skua", *READING_ORDER}:
        raise Fault(f"READING_ORDER lacks {', '.join(sorted(unlisted))}")
    return [read_header(directory / f"{stem}.h") for stem in READING_ORDER]
