"""The small tables that options name: customer ids to forget, and a taxonomy."""

import csv
from pathlib import Path

from parspade.errors import InputError
from parspade.model.labels import clean_labels
from parspade.reading.parsers.delimited import split_rows
from parspade.reading.parsers.text_file import read_text

_HEADER_SEARCH_ROWS = 20


def _read_table(path: Path) -> list[tuple[int, list[str]]]:
    """The line number and clean cells of each row that has any, under the delimiter that splits most rows."""
    text, tables = read_text(path), []
    for delimiter in [each for each in "\t;|," if each in text] or ",":
        try:
            tables.append([(line + 1, clean_labels(row)) for line, row in split_rows(text, delimiter, True)])
        except csv.Error:
            continue
    if not tables:
        raise InputError(f"{path}: A quote in it is not closed at the end of its field.")
    best = max(tables, key=lambda rows: sum(len(row) > 1 for _, row in rows))
    return [(line, row) for line, row in best if any(row)]


def read_ids(path: Path) -> list[str]:
    ids = []
    for number, line in enumerate(read_text(path).splitlines(), 1):
        # A spreadsheet may save a line as a quoted field, and with empty fields after it.
        delimiter = next((each for each in line.rpartition('"')[2] if each in ",;\t"), ",")
        for _, (first, *others) in split_rows(line, delimiter):
            if "".join(others).strip(" ,;\t"):
                raise InputError(
                    f"{path}, line {number}: {line[:80]!r} looks like several columns. Give one id a line, "
                    "in double quotes if it has a comma, semicolon or tab."
                )
            ids.append(first)
    return ids


def read_pairs(path: Path, first: str, second: str) -> tuple[list[tuple[str, str]], bool]:
    """The two columns with these names or else the only two, and whether a header may lead the pairs."""
    rows, columns, width, start = _read_table(path), (0, 1), 2, 0
    for number, (_, row) in enumerate(rows[:_HEADER_SEARCH_ROWS]):
        names = [name.casefold() for name in row]
        if first in names and second in names:
            columns, width, start = (names.index(first), names.index(second)), len(names), number + 1
            break
    for line, row in rows[start:]:
        if any(row[width:]):
            raise InputError(
                f"{path}, line {line}: The row has more than its {first} and {second}. Quote labels that "
                f"hold the delimiter, or name two of the columns {first!r} and {second!r} in a header."
            )
    pairs = [(row[columns[0]], row[columns[1]]) for _, row in rows[start:] if max(columns) < len(row)]
    if 2 * len(pairs) <= len(rows) - start:
        raise InputError(f"{path} doesn't have the two columns {first} and {second}.")
    return [pair for pair in pairs if all(pair)], start == 0
