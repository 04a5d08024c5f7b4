"""`--where`: a column, a comparison and a value."""

import re
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from parspade.errors import UsageError
from parspade.model.arrays import to_numpy
from parspade.model.labels import clean_labels, spell
from parspade.reading.columns import cells
from parspade.reading.faults import BadValueError, refuse
from parspade.reading.input_options import InputOptions
from parspade.reading.times.any_column import TimeParser

_CONDITION = re.compile(r"""\s*("[^"]+"|`[^`]+`|[^<>=!]+?)\s*(<=|>=|==|!=|<>|<|>|=)\s*(.*?)\s*""", re.DOTALL)
_SECOND_CONDITION = re.compile(r"^[<>=]|(\s(and|or)\s|[&|]).*[<>=]", re.IGNORECASE)
_NUMBER = re.compile(r"[-+]?((0|[1-9][0-9]*)(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]{1,2})?")
_SYNONYMS = {"==": "=", "<>": "!="}
_PASSING_SIGNS = {"<": (-1,), "<=": (-1, 0), "=": (0,), "!=": (-1, 1), ">=": (0, 1), ">": (1,)}


@dataclass(frozen=True)
class Condition:
    text: str
    column: str
    comparison: str
    value: str
    quoted: bool

    @classmethod
    def parse(cls, text: str) -> "Condition":
        found = _CONDITION.fullmatch(text)
        quoted = found and re.fullmatch(r"'([^']*)'|\"([^\"]*)\"", found[3])
        if not found or (not quoted and _SECOND_CONDITION.search(found[3])):
            raise UsageError(
                f"--where {text!r} is not one test. Give a column, one of = != < <= > >=, and a value, "
                "as in 'Quantity>0'. Repeat --where for more tests."
            )
        (value,) = clean_labels([found[3][1:-1] if quoted else found[3]])
        comparison = _SYNONYMS.get(found[2], found[2])
        if comparison not in ("=", "!=") and not re.search("[0-9]", value):
            raise UsageError(f"--where {text!r}: {comparison} needs a number, or a date such as 2024-01-31.")
        return cls(text, found[1].strip('"`'), comparison, value, bool(quoted))

    @property
    def meaning(self) -> tuple[str, str, str]:
        return self.column.casefold(), self.comparison, self.value

    def outdates(self, old: "Condition") -> bool:
        """A new range or value for a column takes the old one's place, but exclusions add up."""
        if self.column.casefold() != old.column.casefold():
            return False
        return self.value == old.value or "!=" not in (self.comparison, old.comparison)

    def passes(self, column: pa.Array, parser: TimeParser) -> np.ndarray:
        """A mask of the rows to keep. A missing value passes only `!=`."""
        if self.comparison in ("=", "!=") and not (pa.types.is_temporal(column.type) and self.value):
            return self._equals(column) == (self.comparison == "=")
        passing = np.full(len(column), self.comparison == "!=")
        rows = np.flatnonzero(cells.flags(column.is_valid()))
        if len(rows):
            try:
                self._compare(column.drop_null(), parser, rows, passing)
            except BadValueError as error:
                error.row = int(rows[error.row])
                raise
        return passing

    def _equals(self, column: pa.Array) -> np.ndarray:
        encoded = pc.dictionary_encode(column.cast(pa.large_string()), null_encoding="encode")
        texts = cells.tidied(encoded.dictionary)
        if not self.value:
            equal = ~cells.matches(texts, "(?s).+")
        elif _NUMBER.fullmatch(self.value) and not self.quoted:
            whole, _, fraction = spell(Decimal(self.value)).partition(".")
            tail = f"[.,]{fraction}0*" if fraction else r"(?:\.0*|,00?)?"
            equal = cells.matches(texts, rf"\+?{whole}{tail}") | cells.among(texts, [self.value])
            if pa.types.is_floating(column.type) or pa.types.is_decimal(column.type):
                equal = to_numpy(texts.cast(pa.float64()), np.float64) == float(self.value)
                equal &= cells.flags(texts.is_valid())
        elif self.value.lower() in ("true", "false") and not self.quoted:
            equal = cells.among(pc.ascii_lower(texts), [self.value.lower()])
        else:
            equal = cells.among(texts, [self.value])
        return equal[to_numpy(encoded.indices, np.int32)]

    def _compare(self, column: pa.Array, parser: TimeParser, rows: np.ndarray, passing: np.ndarray) -> None:
        times = parser.parse(column, self.column)
        if not times.by_style:
            return
        limits = parser.instants(self.value, times.kind, f"--where {self.text!r}")
        signs = _PASSING_SIGNS[self.comparison]
        first, *others = (
            np.isin(ticks.compare(Fraction(limits[style])), signs)
            for name, ticks in times.by_style.items()
            for style in ([name] if name in limits else limits)
        )
        present = np.arange(len(column)) if times.present is None else np.flatnonzero(times.present)
        for other in others:
            if len(times.by_style) == 1 and (other != first).any():
                raise UsageError(f"--where {self.text!r}: {self.value} could be {' or '.join(limits)}.")
            unsure = np.zeros(len(column), np.bool_)
            unsure[present] = other != first
            refuse(
                unsure,
                column,
                f"could be {' or '.join(times.by_style)}, which decides --where {self.text!r}.",
            )
        passing[rows[present]] = first


def conditions_of(options: InputOptions) -> list[Condition]:
    """Those given, after those of the store that still hold. An empty one clears the store's."""
    given = [Condition.parse(text) for text in options.where if text.strip()]
    if len(given) < len(options.where):
        return given
    stored = stored_conditions(options)
    new = [each for each in given if all(each.meaning != old.meaning for old in stored)]
    repeated = {each.meaning for each in given}
    kept = [old for old in stored if old.meaning in repeated or not any(each.outdates(old) for each in new)]
    return kept + new


def stored_conditions(options: InputOptions) -> list[Condition]:
    return [Condition.parse(text) for text in options.remembered.where]
