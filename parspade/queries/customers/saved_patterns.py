"""Many patterns at once: a list, the table of a query or of rules, or a file of either."""

import json
import re
from pathlib import Path
from typing import Any

import pyarrow as pa

from parspade.errors import InputError, UsageError
from parspade.model.arrays import to_numpy
from parspade.model.labels import several
from parspade.queries.customers.listing import Events, patterns_to_arrow, read_pattern

_SIDES = ("antecedent", "consequent")
_CSV_HEADER = re.compile(r'(?i)^(?!.*->)(?:.*?[,;\t])?? *"?(pattern|antecedent)"? *(?:[,;\t]|$)')
_TABLE_HEADER = re.compile(r" *(?:support(?:  +\w+)+|(?:\w+  +)+pattern(?:  +\w+)*) *")
_REMEDY = "Write one pattern a line, or save a query or rules as .csv, .jsonl or .parquet."


def read_patterns(given: Any) -> pa.ListArray:
    """A rule stands for its whole pattern."""
    if hasattr(given, "columns"):  # Arrow's tables, and data frames
        names = set(getattr(given, "column_names", given.columns))
        if "pattern" not in names and not names.issuperset(_SIDES):
            raise UsageError("The table has no column 'pattern'. Give the column that holds the patterns.")
        given = given["pattern"] if "pattern" in names else _of_rules(*(given[side] for side in _SIDES))
    if isinstance(given, pa.ChunkedArray):
        given = given.combine_chunks()
    return given if _is_clean(given) else patterns_to_arrow([read_pattern(each) for each in several(given)])


def read_patterns_file(path: Path) -> pa.ListArray:
    """Each pattern once, though a saved answer may have many rows for it."""
    try:
        patterns = map(json.dumps, read_patterns(_contents(path)).to_pylist())
        return patterns_to_arrow([*map(json.loads, dict.fromkeys(patterns))])
    except (UsageError, pa.ArrowException, json.JSONDecodeError) as error:
        raise InputError(f"{path} isn't a list of patterns. {str(error).rstrip('.')}. {_REMEDY}") from None


def _contents(path: Path) -> Any:
    from parspade.reading.parsers.text_file import read_text
    from parspade.reading.side_files import read_columns, read_parquet

    if path.suffix.lower() == ".parquet":
        return read_parquet(path)
    lines = [line for line in re.split(r"[\r\n]+", read_text(path)) if line.strip()]
    if lines and all(line.startswith('{"') for line in lines):
        return pa.Table.from_pylist([*map(json.loads, lines)])
    if header := next(filter(None, map(_CSV_HEADER.search, lines[:20])), None):
        if len(lines) == 1:
            return []
        if header[1].lower() == "pattern":
            return [text for text in read_columns(path, "pattern", "pattern")[0].to_pylist() if text]
        return _of_rules(*(side.to_pylist() for side in read_columns(path, *_SIDES)[:2]))
    if lines and _TABLE_HEADER.fullmatch(lines[0]):
        *numbers, last = lines[0].split()
        if (numbers[0], last) != ("support", "pattern"):  # other tables have spaces inside their cells
            raise UsageError("It is a table for people to read")
        return [line.split(None, len(numbers))[-1] for line in lines[1:]]
    if lines and " #SUP: " in lines[0]:
        raise UsageError("It is in SPMF's format")
    for line in (line for line in lines if "=>" in line and '"' not in line):
        raise UsageError(f"In {line[:80]!r}, => is for rules, and a pattern's steps are joined by ->")
    return lines


def _of_rules(*sides: Any) -> list[Events]:
    rules = list(zip(*(map(read_pattern, side) for side in sides), strict=True))
    # Under --kind any the consequent is the whole pattern, and has the antecedent in it.
    if any(len(right) > 1 for _, right in rules):
        return [right for _, right in rules]
    if rules and all(len(left) == 1 and set(left[0]) < set(right[0]) for left, right in rules):
        raise UsageError("These rules could be of either --kind. Give their whole patterns.")
    return [left + right for left, right in rules]


def _is_clean(patterns: Any) -> bool:
    """Whether this is a column like a query's, which needs no reading pattern by pattern."""
    if not isinstance(patterns, pa.Array) or patterns.type != pa.list_(pa.list_(pa.string())):
        return False
    levels = (patterns, patterns.flatten())
    return all(not level.null_count and to_numpy(level.value_lengths()).all() for level in levels)
