"""Telling a text file's format by its first lines, its name, and what the store was given before."""

import re

from parspade.reading.columns.list_text import TEXTBOOK
from parspade.reading.columns.roles import ColumnChooser, NoColumnsError
from parspade.reading.files import File
from parspade.reading.input_options import InputOptions
from parspade.reading.parsers.cspade import basket_separators
from parspade.reading.parsers.sequences import looks_like_spmf
from parspade.reading.parsers.text_file import TextFile

_COMMENT_MARKS = (b"#", b"%", b"@")
# Well-known formats that parspade doesn't read: how each begins, and its recipe.
_FOREIGN = {
    "an SQLite database": (rb"SQLite format 3\0", "a-sql-database"),
    "a DuckDB database": (rb"(?s:.{8})DUCK[\0-\xff]\0", "a-sql-database"),
    "a SAS data set": (rb"\0{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}LIB", "sas"),
    "a FASTA file": (rb">[^\r\n]*\r?\n[A-Za-z*-]+\r?(?:\n|\Z)", "fasta"),
    "a web server's access log": (
        rb"(?:\S+ ){3,4}\[\d\d/\w{3}/\d{4}(?::\d\d){3} [-+]\d{4}\] ",
        "access-logs",
    ),
    "a W3C extended log": (rb"(?:#(?:Software|Version|Date|Remark):.*\n)*#Fields: ", "w3c-logs"),
}
_ANY_FOREIGN = re.compile(
    rb"(?:\xef\xbb\xbf)?(?:%b)" % b"|".join(b"(%b)" % start for start, _ in _FOREIGN.values())
)


def refuse_foreign(name: str, start: bytes) -> None:
    if found := _ANY_FOREIGN.match(start[:4096]):
        kind, (_, recipe) = list(_FOREIGN.items())[(found.lastindex or 1) - 1]
        raise NoColumnsError(
            f"{name} is {kind}, which parspade doesn't read. A few lines turn it into a table: "
            f"see docs/recipes.md#{recipe}."
        )


def text_format(text: TextFile, file: File, chooser: ColumnChooser) -> str:
    options = chooser.options
    lines = [words for line in text.first_lines(8) if (words := line.split())]
    named, remembered, first = file.format_by_name, options.remembered.input_format, b" ".join(lines[0])
    if re.match(rb"<(?:\?xml|!--|!DOCTYPE|log\s*(?:>|$|[\w.:]+ ?=))", first):
        return "xes"
    if first.startswith((b"{", b"[{", b"[ {", b"[]")) or first == b"[":
        return "jsonl"
    if re.fullmatch(TEXTBOOK.encode(), first) and not options.sequence:
        return "lines"
    content = [words for words in lines if not words[0].startswith(_COMMENT_MARKS)]
    if not content:
        lines = [words for line in text.first_lines(10**6) if (words := line.split())]
        content = [words for words in lines if not words[0].startswith(_COMMENT_MARKS)][:8]
    if first.startswith((b"@CONVERTED", b"@ITEM")) or (content and looks_like_spmf(content)):
        return "spmf"
    title = text.first_lines(1)[-1].decode(errors="replace")
    has_header = any(chooser.likeness(title.split(mark)) == 3 for mark in (None, *",;|\t"))
    if remembered == "lines" and not (has_header or options.no_header or options.sequence):
        return remembered
    if _has_baskets(text, named, options):
        return "cspade"
    if named is None and remembered in ("spmf", "cspade") and not (has_header or set(b",;|") & set(first)):
        return remembered
    return named or "csv"


def _has_baskets(text: TextFile, named: str | None, options: InputOptions) -> bool:
    separator = basket_separators(text, options.delimiter, all_lines=named is not None)
    if separator is None or named not in (None, "csv"):
        return False
    if options.no_header or options.remembered.no_header:
        # Rows of one width are a table, even if their third column is all ones.
        lines = [line.strip() for line in text.first_lines(20) if line.strip()]
        return (
            len({len(line.split(separator[0].strip(" ").encode() or None)) for line in lines}) > 1
            or len(separator) > 1
        )
    return (named is None and separator == (" ",)) or not (options.item or options.sequence)
