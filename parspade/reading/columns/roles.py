"""Choosing the columns of a table: its customer, time and item, or its sequences."""

import unicodedata
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product, takewhile
from typing import Any

from parspade.errors import InputError, UsageError
from parspade.model.labels import OUTER_SPACE
from parspade.model.reading import STREAM_COLUMN
from parspade.reading.columns.conditions import conditions_of
from parspade.reading.columns.evidence import Evidence, Values
from parspade.reading.columns.list_text import is_list_text
from parspade.reading.columns.usual_names import (
    RARER,
    ROLES,
    UNKNOWN,
    USUAL,
    key_of,
    names_an_id,
    rank_of,
    stem_of,
)
from parspade.reading.input_options import InputOptions

Choice = tuple[int, ...]  # the columns that have one role together

_MOST_LISTED = 100


class ColumnsError(InputError):
    """It isn't clear which columns of a table to read."""


class NoColumnsError(ColumnsError):
    """A table lacks the columns of an event log."""


@dataclass(frozen=True)
class Heading:
    """What there is to choose a table's columns by."""

    names: Sequence[str]
    sample: Callable[[], Sequence[Sequence[Any]]] = tuple  # the first values of each column
    defaults: Mapping[str, str] = field(default_factory=dict)  # role: the column that the format has for it
    # Fields of objects, and folders above the input. Their names count for less than other columns'.
    minor: Collection[int] = ()
    is_numbered: bool = False  # it has no header
    constants: Mapping[int, str | None] = field(default_factory=dict)  # the columns that a file's path adds


@dataclass(frozen=True)
class Columns:
    """Positions in a table's header."""

    header: tuple[str, ...]
    customer: Choice  # none if each row is a customer
    time: Choice  # none if steps count from 1
    item: Choice
    item_name: int | None = None
    weight: int | None = None
    tested: tuple[int, ...] = ()  # one for each condition
    is_sequence: bool = False  # the item columns hold a row's steps
    joins_items: bool = True  # several item columns are one label, rather than a step each
    step_separator: str | None = None  # a regular expression, where the format has its own
    is_sure: bool = True  # no further column could have changed the choice

    @property
    def needed(self) -> list[int]:
        places = {*self.customer, *self.time, *self.item, self.item_name, self.weight, *self.tested}
        return sorted(at for at in places if at is not None)

    def title(self, role: str) -> str | None:
        """The value of the option that names these columns."""
        names = [self.header[at] for at in getattr(self, role)]
        if role != "item" or self.joins_items:
            return "+".join(names) or None
        # A range that takes all of t1, t2 and so on is left open, as exports vary in width.
        return f"{names[0]}.." + ("" if _range(f"{names[0]}..", self.header) == self.item else names[-1])

    def as_rows(self, item: int | None = None) -> "Columns":
        """These columns, once a row holds one step."""
        return replace(self, is_sequence=False, joins_items=True, item=self.item if item is None else (item,))


class ColumnChooser:
    """Columns are guessed until `settle` is called. After that, and for a store, they go by name alone."""

    def __init__(self, options: InputOptions) -> None:
        self.options, self.reading, self.conditions = options, options.reading, conditions_of(options)
        self.is_settled = options.has_settled_columns
        self._by_names: dict[tuple[str, ...], Columns] = {}

    def __getstate__(self) -> dict[str, object]:
        """Tasks on other threads may add answers while this is pickled."""
        return vars(self) | {"_by_names": {}}

    @property
    def mentioned(self) -> list[str]:
        """The names of all columns that the options ask for."""
        names = [getattr(self.reading, name) or "" for name in (*ROLES, "sequence", "item_name", "weight")]
        names += [each.column for each in self.conditions]
        return list(dict.fromkeys(part for name in names for part in (name, *name.split("+")) if part))

    def likeness(self, names: Sequence[str]) -> int:
        """For how many of the three roles a row of text has a column's name. Sequences have all three."""
        header = _tidy(names[: 100 * _MOST_LISTED])

        def has(name: str | None) -> bool:
            # A column's number isn't its name, and a file's name is in no row.
            if not (name and name.strip("0123456789+.")):
                return False
            return name.startswith("@") or bool(_find(name, header) or _range(name, header))

        if has(self.reading.sequence):
            return 3
        return sum(
            has(getattr(self.reading, role))
            or (not getattr(self.options, role) and any(rank_of(name, role) < UNKNOWN for name in header))
            for role in ROLES
        )

    def lacks_header(self, first_row: Sequence[str]) -> bool:
        return self.options.no_header or (self.reading.no_header and self.likeness(first_row) < 2)

    def choose(self, heading: Heading, source: str) -> Columns:
        # Once columns go by name alone, the files of a folder share the answer.
        if columns := self._by_names.get(names := tuple(heading.names)):
            return columns
        columns = _Choosing(self, heading, source).columns()
        if self.is_settled and columns.customer and not columns.is_sequence:
            self._by_names[names] = columns
        return columns

    def settle(self, columns: Columns, heading: Heading) -> None:
        items, header = columns.title("item"), columns.header
        spare = [name for at, name in enumerate(header) if at not in columns.needed]
        ids = (name for name in spare if rank_of(name, "customer") <= RARER)
        self.is_settled, self.reading = (
            True,
            replace(
                self.reading,
                customer=columns.title("customer"),
                time=columns.title("time"),
                item=None if columns.is_sequence else items,
                sequence=items if columns.is_sequence else None,
                no_header=heading.is_numbered,
                unused_id=None if columns.customer or columns.weight is not None else next(ids, None),
            ),
        )


class _Choosing:
    def __init__(self, chooser: ColumnChooser, heading: Heading, source: str) -> None:
        self._chooser, self._reading, self._heading, self._source = chooser, chooser.reading, heading, source
        self._header, self._is_sure = _tidy(heading.names), True
        self._shown: list[Values] = []  # the candidates that a refusal gives samples of
        self._ranks: dict[str, int] = {}  # of the names of the columns that are guessed

    @cached_property
    def _values(self) -> list[Values]:
        sample, constants = self._heading.sample(), self._heading.constants
        rows = max(map(len, sample), default=0)
        columns = [
            sample[at] if at < len(sample) else [constants.get(at)] * rows for at in range(len(self._header))
        ]
        return [Values(*each, self._reading.time_format) for each in zip(self._header, columns, strict=True)]

    def columns(self) -> Columns:
        reading = self._reading
        found = {} if reading.sequence else {role: self._candidates(role) for role in ROLES}
        if sequence := reading.sequence or self._lone_list(found):
            columns = self._sequences(sequence)
        else:
            columns = self._rows(found)
        tested = tuple(self._one(each.column, "--where") for each in self._chooser.conditions)
        columns = replace(columns, item_name=self._item_name(), tested=tested, weight=self._weight(columns))
        if not columns.is_sequence:
            self._check_guesses(columns)
        return replace(columns, is_sure=self._is_sure)

    def _candidates(self, role: str) -> list[Choice]:
        header, heading = self._header, self._heading
        if (name := getattr(self._reading, role)) or self._chooser.is_settled:
            return _find(name or "", header)
        if default := heading.defaults.get(role):
            self._is_sure &= default in header
            return _find(default, header)
        given = [_find(getattr(self._reading, each) or "", header) for each in ROLES]
        taken = {at for choices in given for choice in choices for at in choice}
        if heading.is_numbered:
            # With the time elsewhere, nothing says that the third column is the item.
            time = int(self._reading.customer != STREAM_COLUMN)  # its usual place
            place = ROLES.index(role) + time - 1
            free = [at for at in range(len(header)) if at not in taken]
            self._ranks[role] = RARER
            is_open = role == "item" and given[1] not in ([], [(time,)]) and len(header) > 3
            return [(at,) for at in free if (at >= time if is_open else at == place)]
        ranks = {
            at: (max(rank, RARER * (at in heading.minor)), at in heading.minor, rank)
            for at, name in enumerate(header)
            if (rank := rank_of(name, role)) < UNKNOWN and at not in taken
        }
        best = min(ranks.values(), default=(UNKNOWN,))
        self._ranks[role] = best[-1]
        self._is_sure &= best[0] == USUAL
        return [(at,) for at, rank in ranks.items() if rank == best]

    def _rows(self, found: dict[str, list[Choice]]) -> Columns:
        problems = []
        # A row with a list of timed events is a customer, whether or not it has an id.
        own_rows = not (found["customer"] or self._reading.customer) and self._holds_all(found["time"])
        for role in ROLES[own_rows:]:
            if len(found[role]) > 1:
                problems.append(self._several(role, [at for each in found[role] for at in each]))
        problems += self._lacking([role for role in ROLES[own_rows:] if not found[role]])
        if problems:
            if found["time"] and not (
                found["customer"] or self._reading.customer or self._chooser.is_settled
            ):
                problems.append(
                    "If the log is one stream, give --no-customer, and mine it with --occurrences."
                )
            raise self._refusal(" ".join(problems), lacks_columns=not all(found.values()))
        return Columns(
            self._header, () if own_rows else found["customer"][0], found["time"][0], found["item"][0]
        )

    def _check_guesses(self, columns: Columns) -> None:
        used = {*columns.needed} - {*columns.tested}
        spare = [at for at in range(len(self._header)) if at not in used]
        if not self._ranks or not (spare or self._heading.is_numbered):
            return
        values, problems = self._values, []
        customer = [values[at] for at in columns.customer if values[at].distinct]
        # Where a row holds a list of events, rows say nothing of what changes from one event to the next.
        evidence = Evidence(customer, 0 if values[columns.time[0]].has_lists else len(values[0].values))
        for role in (role for role in self._ranks if getattr(columns, role)):
            (at,), rank = getattr(columns, role), self._ranks[role]
            if at in self._heading.constants and role != "time":
                continue  # it varies from folder to folder
            others = [*spare, *columns.item] if self._heading.is_numbered and role == "time" else spare
            if values[at].distinct and (
                rivals := [each for each in others if evidence.disputes(role, values[at], rank, values[each])]
            ):
                problems.append(self._several(role, [at, *rivals]))
        if problems:
            raise self._refusal(" ".join(problems), lacks_columns=False)

    def _holds_all(self, times: list[Choice]) -> bool:
        """Whether the times are lists, and no other column could say whose they are."""
        if len(times) != 1 or not self._values[times[0][0]].has_lists:
            return False
        self._is_sure &= self._chooser.is_settled
        return self._chooser.is_settled or not any(
            names_an_id(each.name) and not each.has_lists for each in self._values
        )

    def _sequences(self, name: str) -> Columns:
        header, found = self._header, _find(name, self._header)
        wide = None if found else _range(name, header)
        if not wide and len(found) != 1:
            raise self._refusal(f"--sequence needs one column named {name!r}, or a range such as t1..t9.")
        keys: list[Choice] = []
        for role in ("customer", "time"):
            default = "" if self._chooser.is_settled else self._heading.defaults.get(role, "")
            choices = _find(getattr(self._reading, role) or default, header)
            if getattr(self._reading, role) and len(choices) != 1:
                raise self._refusal(self._lacking([role])[0])
            keys.append(choices[0] if choices else ())
        if keys[1] and self._reading.ties != "ordered" and not self._values[keys[1][0]].has_lists:
            raise UsageError(
                f"{self._source}: The steps of a row share its --time, so they need --ties ordered."
            )
        return Columns(header, keys[0], keys[1], wide or found[0], is_sequence=True, joins_items=not wide)

    def _lone_list(self, found: dict[str, list[Choice]]) -> str | None:
        """The column of sequences, unless it may hold the baskets of a log whose time has an unusual name."""
        if found["time"] or self._reading.time or self._chooser.is_settled:
            return None
        values, has_default, self._is_sure = self._values, "item" in self._heading.defaults, False
        lists = [at for at, column in enumerate(values) if column.has_lists]
        if len(found["item"]) == 1 and (self._reading.item or has_default):
            items = found["item"][0]
        else:
            items = tuple(lists) if len(lists) == 1 and set(found["item"]) <= {tuple(lists)} else ()
        if not items or not set(items) <= set(lists) or is_list_text(self._header[items[0]]):
            return None
        has_repeats = any(not values[each[0]].is_unique for each in found["customer"])
        has_dates = any(column.kind in ("date", "unix") for column in values)
        is_doubtful = len(values) > 1 and not found["item"] and not values[items[0]].has_sequences
        if not has_default and (has_repeats or has_dates or is_doubtful):
            return None
        return "+".join(self._header[at] for at in items)

    def _weight(self, columns: Columns) -> int | None:
        if self._chooser.options.weight and columns.customer:
            raise UsageError(
                f"{self._source}: --weight needs rows that are customers by themselves. "
                "Give --sequence, and no --customer."
            )
        name = self._reading.weight
        return self._one(name, "--weight") if name and not columns.customer else None

    def _item_name(self) -> int | None:
        """Names change no count, so an input may lack the store's."""
        if name := self._chooser.options.item_name:
            return self._one(name, "--item-name")
        found = _positions(self._reading.item_name or "", self._header)
        self._is_sure &= bool(found or not self._reading.item_name)
        return found[0] if found else None

    def _one(self, name: str, option: str) -> int:
        found = _positions(name, self._header)
        if len(found) != 1:
            raise self._refusal(f"{option} needs one column named {name!r}, and there are {len(found)}.")
        return found[0]

    def _lacking(self, roles: list[str]) -> list[str]:
        names, given = {role: getattr(self._reading, role) for role in roles}, vars(self._chooser.options)
        problems = [
            f"There is no column {names[role]!r}, which --{role} names." for role in roles if given[role]
        ]
        if not (roles := [role for role in roles if not given[role]]):
            return problems
        flags, several = _all_of([f"--{role}" for role in roles]), len(roles) > 1
        if self._chooser.is_settled:
            held = _all_of(
                [f"its {role} in {names[role]!r}" if names[role] else f"no {role} column" for role in roles]
            )
            advice = f"Rename the column{'s' * several} here or, in an update, give {flags}."
            return [*problems, f"The earlier input had {held}, unlike this one. {advice}"]
        for role in roles:
            fitting = (
                each
                for each in self._values[:_MOST_LISTED]
                if (each.kind if role == "time" else each.has_labels)
            )
            self._shown += sorted(
                fitting, key=lambda each: (each.kind == "unix" and role != "time", each.kind == "number")
            )[:5]
        wanted = _all_of([f"the {role}" for role in roles], "or")
        return [
            *problems,
            f"No column has a usual name for {wanted}: choose {'them' if several else 'one'} with {flags}.",
        ]

    def _several(self, role: str, places: list[int]) -> str:
        values = [self._values[at] for at in places[:8]]
        if len({each.name for each in values}) == 1:
            return f"Several columns are named {values[0].name!r}: rename all but the {role} column."
        advice, by_kind = f"choose with --{role}", {each.kind: each.name for each in values}
        if role == "time" and {"date", "time of day"} <= by_kind.keys():
            advice += f", or join them with --time {by_kind['date'] + '+' + by_kind['time of day']!r}"
        self._shown += values
        return f"The {role} could be {' or '.join(repr(each.name) for each in values)}: {advice}."

    def _refusal(self, problem: str, lacks_columns: bool = True) -> ColumnsError:
        header = [name for name in self._header if name != STREAM_COLUMN]
        listed = ", ".join(repr(name[:60]) for name in header[:_MOST_LISTED])
        if self._shown:
            problem += f" In the first rows, {'; '.join(map(Values.example, dict.fromkeys(self._shown)))}."
        # A file with the names of a log is never taken for something else that lies in a folder.
        kind = NoColumnsError if lacks_columns and self._chooser.likeness(header) < 3 else ColumnsError
        return kind(
            f"{self._source}: {problem} The columns are: {listed}{', ...' * (len(header) > _MOST_LISTED)}."
        )


def _all_of(texts: list[str], conjunction: str = "and") -> str:
    return f" {conjunction} ".join(filter(None, (", ".join(texts[:-1]), texts[-1])))


def _tidy(names: Sequence[str]) -> tuple[str, ...]:
    return tuple(unicodedata.normalize("NFC", name.strip(OUTER_SPACE)) for name in names)


def _positions(name: str, header: tuple[str, ...]) -> list[int]:
    """The columns with exactly this name or, failing that, with it in any case and punctuation."""
    (name,) = _tidy([name])
    exact = [at for at, each in enumerate(header) if name and each == name]
    key = key_of(name)
    return exact or [at for at, each in enumerate(header) if key and key_of(each) == key]


def _find(name: str, header: tuple[str, ...]) -> list[Choice]:
    if "+" in name and name not in header:
        parts = [_positions(part, header) for part in name.split("+")]
        if all(parts):
            return list(product(*parts))
    return [] if ".." in name and name not in header else [(at,) for at in _positions(name, header)]


def _range(name: str, header: tuple[str, ...]) -> Choice | None:
    """The columns of `FIRST..LAST`, or of `FIRST..`: those from there whose names differ only in a number."""
    first, dots, last = name.partition("..")
    firsts, lasts = _positions(first, header), _positions(last, header)
    if firsts and dots and not last and (stem := stem_of(header[firsts[0]])):
        return tuple(takewhile(lambda at: stem_of(header[at]) == stem, range(firsts[0], len(header))))
    return tuple(range(firsts[0], lasts[-1] + 1)) if firsts and lasts else None
