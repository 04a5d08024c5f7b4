"""Choosing the columns of a table: its customer, time and item, or its sequences."""

import unicodedata
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product, takewhile

from parspade.errors import InputError, UsageError
from parspade.model.labels import OUTER_SPACE
from parspade.reading.columns.conditions import Condition
from parspade.reading.columns.list_text import is_list_text
from parspade.reading.columns.shape_advice import Sample, advice, has_dates, list_columns, stem_of
from parspade.reading.columns.usual_names import ROLES, SURE, UNKNOWN, is_renamed, key_of, rank_of
from parspade.reading.input_options import InputOptions

NUMBERED_COLUMNS = {"customer": "1", "time": "2", "item": "3"}  # under --no-header

Choice = tuple[int, ...]  # the columns that have one role together


class NoColumnsError(InputError):
    """A table lacks the columns of an event log."""


@dataclass(frozen=True)
class Heading:
    """What there is to choose a table's columns by."""

    names: Sequence[str]
    sample: Callable[[], Sample] = tuple
    defaults: Mapping[str, str] = field(default_factory=dict)  # role: the column that the format has for it
    # Fields of objects, and folders above the input. They are guessed only if no other column fits.
    minor: Collection[int] = ()


@dataclass(frozen=True)
class Columns:
    """Positions in a table's header."""

    customer: int | None  # None if each row is a customer
    time: Choice  # none if steps count from 1
    item: Choice
    item_name: int | None
    tested: tuple[int, ...]  # one for each condition
    header: tuple[str, ...]
    replaced: dict[str, str] = field(default_factory=dict)  # role: the store's column, which this table lacks
    is_sequence: bool = False  # the item columns hold a row's steps
    joins_items: bool = True  # several item columns are one label, rather than a step each
    weight: int | None = None
    step_separator: str | None = None  # a regular expression, where the format has its own
    is_sure: bool = True  # no further column could have changed the choice

    @property
    def needed(self) -> list[int]:
        places = {self.customer, *self.time, *self.item, self.item_name, self.weight, *self.tested}
        return sorted(at for at in places if at is not None)

    @property
    def item_title(self) -> str:
        names = [self.header[at] for at in self.item]
        return "+".join(names) if self.joins_items else f"{names[0]}..{names[-1]}"

    @property
    def names(self) -> dict[str, str]:
        names = {
            "customer": "each row" if self.customer is None else self.header[self.customer],
            "time": "+".join(self.header[at] for at in self.time) or "the step's number",
            "sequence" if self.is_sequence else "item": self.item_title,
        }
        return names if self.weight is None else names | {"weight": self.header[self.weight]}

    @property
    def unused_ids(self) -> list[str]:
        """Where each row is a customer, the columns that could have named it."""
        if self.customer is not None or self.weight is not None:
            return []
        others = [name for at, name in enumerate(self.header) if at not in self.item]
        return [name for name in others if rank_of(name, "customer") < 3]

    def as_rows(self, item: int | None = None) -> "Columns":
        """These columns, once a row holds one step."""
        return replace(self, is_sequence=False, joins_items=True, item=self.item if item is None else (item,))

    def passed_over(self) -> dict[str, list[str]]:
        """For each role, the columns with a usual name that weren't chosen."""
        chosen = {self.customer, *self.time, *self.item}
        others = [name for at, name in enumerate(self.header) if at not in chosen]
        return {role: [key_of(name) for name in others if rank_of(name, role) < 3] for role in ROLES}


class ColumnChooser:
    def __init__(self, options: InputOptions, conditions: Sequence[Condition]) -> None:
        self._options, self._conditions = options, conditions

    def likeness(self, names: Sequence[str]) -> int:
        """For how many of the three roles a row of text has a column's name. Sequences have all three."""
        options, header = self._options, _tidy(names)

        def has(name: str | None) -> bool:
            # A column's number isn't its name.
            return bool(name and name.strip("0123456789+.") and (_find(name, header) or _range(name, header)))

        if has(options.sequence or options.remembered.sequence):
            return 3
        return sum(
            has(getattr(options, role) or getattr(options.remembered, role))
            or (not getattr(options, role) and any(rank_of(name, role) < UNKNOWN for name in header))
            for role in ROLES
        )

    def lacks_header(self, first_row: Sequence[str]) -> bool:
        options = self._options
        return options.no_header or (options.remembered.no_header and self.likeness(first_row) < 2)

    def choose(self, heading: Heading, source: str) -> Columns:
        return _Choosing(self._options, heading, source).columns(self._conditions)


class _Choosing:
    def __init__(self, options: InputOptions, heading: Heading, source: str) -> None:
        self._options, self._heading, self._source = options, heading, source
        self._remembered, self._header, self._is_sure = options.remembered, _tidy(heading.names), True

    def columns(self, conditions: Sequence[Condition]) -> Columns:
        options, stored = self._options, self._stored_sequence()
        found = {role: self._candidates(role) for role in ROLES}
        if options.sequence is not None:
            columns = self._sequences(options.sequence)
        elif stored and not options.item and (_find(stored, self._header) or _range(stored, self._header)):
            columns = self._sequences(stored)
        elif not found["time"] and not options.time and (lone := self._lone_list(found)):
            columns, self._is_sure = self._sequences(lone), False
        else:
            columns = self._rows(found)
        tested = tuple(self._one(each.column, "--where") for each in conditions)
        columns = replace(columns, item_name=self._item_name(), tested=tested, weight=self._weight(columns))
        if columns.customer in (*columns.time, *columns.item):
            raise self._refusal(f"The column {columns.names['customer']!r} can't have two roles.")
        return replace(columns, is_sure=self._is_sure)

    def _stored_sequence(self) -> str | None:
        """A range that took all numbered columns does so again, as exports vary in width."""
        stored, header = self._remembered.sequence, self._header
        first, _, last = (stored or "").partition("..")
        if not (stem_of(first) and stem_of(first) == stem_of(last) and (places := _positions(first, header))):
            return stored
        if stem_of(first) in map(stem_of, self._remembered.passed_over.get("step", ())):
            return stored
        *_, last = takewhile(lambda name: stem_of(name) == stem_of(header[places[0]]), header[places[0] :])
        return f"{first}..{last}"

    def _rows(self, found: dict[str, list[Choice]]) -> Columns:
        options, header, problems = self._options, self._header, []
        taken = {at for role in ROLES if getattr(options, role) for each in found[role] for at in each}
        for role in (role for role in ROLES if getattr(options, role) is None):
            found[role] = [each for each in found[role] if not taken.intersection(each)]
        # A row with a list of timed events is a customer, whether or not it has an id.
        own_rows = not (found["customer"] or options.customer or self._remembered.customer) and (
            len(found["time"]) == 1 and self._holds_all(found["time"][0])
        )
        for role in ROLES[own_rows:]:
            given = getattr(options, role)
            if len(found[role]) > 1:
                problems.append(_several(role, [header[at] for each in found[role] for at in each]))
            elif not found[role] and given is not None:
                problems.append(f"There is no column {given!r}, which --{role} names.")
            elif not found[role]:
                problems.append(f"No column has a usual name for the {role}: choose one with --{role}.")
        if problems and not all(found.values()):
            problems.append(advice(header, self._heading.sample(), any(found.values())))
        if problems:
            raise self._refusal(" ".join(filter(None, problems)))
        customer, time, item = (
            None if own_rows else found["customer"][0][0],
            found["time"][0],
            found["item"][0],
        )
        replaced = {
            role: name
            for role in ROLES
            if (name := getattr(self._remembered, role))
            and not getattr(options, role)
            and not _find(name, header)
        }
        if "customer" in replaced and customer is not None and "customer" not in self._heading.defaults:
            spare = [name for at, name in enumerate(header) if at not in (customer, *time, *item)]
            if not is_renamed(replaced["customer"], header[customer], spare):
                raise self._refusal(
                    f"The store's customers are in {replaced['customer']!r}, which this input lacks, and "
                    f"{header[customer]!r} may be something else. Name the right column with --customer."
                )
        return Columns(customer, time, item, None, (), header, replaced)

    def _holds_all(self, time: Choice) -> bool:
        """Whether the times are lists, and no other column could say whose they are."""
        self._is_sure, lists = False, list_columns(self._heading.sample())
        ids = [at for at, name in enumerate(self._header) if at not in lists and key_of(name).endswith("id")]
        return time[0] in lists and not ids

    def _sequences(self, name: str) -> Columns:
        header, found = self._header, _find(name, self._header)
        wide = None if found else _range(name, header)
        if not wide and len(found) != 1:
            raise self._refusal(f"--sequence needs one column named {name!r}, or a range such as t1..t9.")
        keys: dict[str, Choice] = {}
        for role in ("customer", "time"):
            key = getattr(self._options, role) or self._remembered.sequence_keys.get(role)
            if key:
                keys[role] = (self._one(key, f"--{role}"),) if role == "customer" else self._joined(key)
            elif (
                _positions(default := self._heading.defaults.get(role, ""), header) and not default.isdigit()
            ):
                keys[role] = (self._one(default, f"--{role}"),)
        if "time" in keys and self._options.ties != "ordered" and keys["time"][0] not in self._lists():
            raise UsageError(
                f"{self._source}: The steps of a row share its --time, so they need --ties ordered."
            )
        customer, time = keys.get("customer", (None,))[0], keys.get("time", ())
        return Columns(customer, time, wide or found[0], None, (), header, {}, True, joins_items=not wide)

    def _lists(self) -> list[int]:
        return list_columns(self._heading.sample())

    def _lone_list(self, found: dict[str, list[Choice]]) -> str | None:
        """The column of sequences, unless it may hold the baskets of a log whose time has an unusual name."""
        sample, lists = self._heading.sample(), self._lists()
        if len(found["item"]) == 1 and (self._options.item or "item" in self._heading.defaults):
            items = found["item"][0]
        else:
            items = tuple(lists) if len(lists) == 1 else ()
        if not items or not set(items) <= set(lists) or is_list_text(self._header[items[0]]):
            return None
        if "item" not in self._heading.defaults:
            ids = [list(map(str, sample[at])) for (at,) in found["customer"] if at < len(sample)]
            if self._remembered.time or has_dates(sample) or any(len(set(each)) < len(each) for each in ids):
                return None
        return "+".join(self._header[at] for at in items)

    def _weight(self, columns: Columns) -> int | None:
        name = self._options.weight
        if name is None and columns.customer is None:
            name = self._remembered.weight
        if name and columns.customer is not None:
            raise UsageError(
                f"{self._source}: --weight needs rows that are customers by themselves. "
                "Give --sequence, and no --customer."
            )
        return self._one(name, "--weight") if name else None

    def _item_name(self) -> int | None:
        if self._options.item_name is not None:
            return self._one(self._options.item_name, "--item-name")
        found = _positions(self._remembered.item_name or "", self._header)
        self._is_sure &= bool(found or not self._remembered.item_name)
        return found[0] if found else None

    def _candidates(self, role: str) -> list[Choice]:
        given, header = getattr(self._options, role), self._header

        def find(name: str) -> list[Choice]:
            return [(at,) for at in _positions(name, header)] if role == "customer" else _find(name, header)

        if given is not None:
            return find(given)
        stored, default = getattr(self._remembered, role), self._heading.defaults.get(role)
        if stored and (found := find(stored)):
            return found
        if default:
            self._is_sure &= not stored and bool(find(default))
            return find(default)
        # A column that the store's first input had, and that wasn't chosen then, means something else.
        rejected, worst = self._remembered.passed_over.get(role, ()), 3 if stored else UNKNOWN
        ranks = {
            at: (rank == 3, at in self._heading.minor, rank)
            for at, name in enumerate(header)
            if (rank := rank_of(name, role)) < worst and key_of(name) not in rejected
        }
        best = min(ranks.values(), default=None)
        self._is_sure &= not stored and best == (False, False, SURE)
        return [(at,) for at, rank in ranks.items() if rank == best]

    def _joined(self, name: str) -> Choice:
        found = _find(name, self._header)
        return found[0] if len(found) == 1 else (self._one(name, "--time"),)

    def _one(self, name: str, option: str) -> int:
        found = _positions(name, self._header)
        if len(found) != 1:
            raise self._refusal(f"{option} needs one column named {name!r}, and there are {len(found)}.")
        return found[0]

    def _refusal(self, problem: str) -> NoColumnsError:
        header = self._header
        listed = ", ".join(repr(name[:60]) for name in header[:100]) + (", ..." if len(header) > 100 else "")
        return NoColumnsError(f"{self._source}: {problem} The columns are: {listed}.")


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
    """The columns of `FIRST..LAST`."""
    first, _, last = name.partition("..")
    firsts, lasts = _positions(first, header), _positions(last, header)
    return tuple(range(firsts[0], lasts[-1] + 1)) if firsts and lasts else None


def _several(role: str, choices: list[str]) -> str:
    if len(set(choices)) == 1:
        return f"Several columns are named {choices[0]!r}: rename all but the {role} column."
    joined = ", or join a date and a time of day with --time DATE+TIME" if role == "time" else ""
    return f"The {role} could be {' or '.join(map(repr, choices))}: choose with --{role}{joined}."
