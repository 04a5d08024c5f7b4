"""Choosing the customer, time and item columns of a table by their names."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field

from parspade.errors import InputError
from parspade.model.labels import OUTER_SPACE
from parspade.reading.columns.conditions import Condition
from parspade.reading.input_options import InputOptions

ROLES = ("customer", "time", "item")
# Without case or punctuation. The second group of a role counts only if no column is in the first.
_USUAL_NAMES = {
    "customer": (
        "customer customerid customerno customernumber custid cid client clientid user userid uid visitor "
        "visitorid case caseid caseconceptname patient patientid session sessionid sequenceid seqid sid",
        "sequence account accountid member memberid subject subjectid student studentid person personid "
        "household householdid trace traceid distinctid userpseudoid username customername",
    ),
    "time": (
        "time timestamp timetimestamp datetime date ts eventtime eventtimestamp eventdate invoicedate "
        "orderdate ordertime purchasedate purchasetime transactiondate transactiontime visitdate starttime "
        "endtime starttimestamp completetimestamp",
        "t eid createdat occurredat day week step position",
    ),
    "item": (
        "item items itemid itemcode product products productid productcode sku stockcode activity "
        "activityname conceptname event eventname eventtype action page",
        "itemname productname article articleid basket url pageid code diagnosis symbol",
    ),
}
_OTHER_UNITS = ("session", "sid", "seq", "case", "trace", "account", "household")  # not a person
_TIERS = {role: [frozenset(names.split()) for names in tiers] for role, tiers in _USUAL_NAMES.items()}


@dataclass(frozen=True)
class Columns:
    """Positions in a table's header."""

    customer: int
    time: tuple[int, ...]  # one, or a date and a time of day
    item: int
    item_name: int | None
    tested: tuple[int, ...]  # one for each condition
    header: tuple[str, ...]
    replaced: dict[str, str] = field(default_factory=dict)  # role: the store's column, which this table lacks

    @property
    def needed(self) -> list[int]:
        optional = () if self.item_name is None else (self.item_name,)
        return sorted({self.customer, *self.time, self.item, *optional, *self.tested})

    @property
    def names(self) -> dict[str, str]:
        roles = {"customer": [self.customer], "time": self.time, "item": [self.item]}
        return {role: "+".join(self.header[at] for at in positions) for role, positions in roles.items()}

    def passed_over(self) -> dict[str, list[str]]:
        """For each role, the columns with a usual name that weren't chosen."""
        chosen = {self.customer, *self.time, self.item}
        others = [_key(name) for at, name in enumerate(self.header) if at not in chosen]
        return {role: [key for key in others if any(key in tier for tier in _TIERS[role])] for role in ROLES}


class ColumnChooser:
    def __init__(self, options: InputOptions, conditions: Sequence[Condition]) -> None:
        self._options = options
        self._conditions = conditions

    def likeness(self, names: Sequence[str]) -> int:
        """For how many of the three roles a row of text has a column's name."""
        header = _tidy(names)
        return sum(bool(self._candidates(role, header) or self._usual(role, header)) for role in ROLES)

    def choose(self, names: Sequence[str], source: str) -> Columns:
        header = _tidy(names)
        found = {role: self._candidates(role, header) for role in ROLES}
        taken = {at for role in ROLES if getattr(self._options, role) for each in found[role] for at in each}
        problems = []
        for role in ROLES:
            given = getattr(self._options, role)
            if given is None:
                found[role] = [each for each in found[role] if not taken.intersection(each)]
            if len(found[role]) > 1:
                choices = [header[at] for each in found[role] for at in each]
                problems.append(_several(role, choices))
            elif not found[role] and given is not None:
                problems.append(f"There is no column {given!r}, which --{role} names.")
            elif not found[role]:
                problems.append(f"No column has a usual name for the {role}: choose one with --{role}.")
        if problems:
            if not self.likeness(header):
                problems.append("A table needs a header row. For other formats, give --input-format.")
            raise _listing(source, " ".join(problems), header)
        (customer,), time, (item,) = (found[role][0] for role in ROLES)
        if customer == item or customer in time:
            raise _listing(source, f"The column {header[customer]!r} can't have two roles.", header)
        remembered = self._options.remembered
        replaced = {
            role: name
            for role in ROLES
            if (name := getattr(remembered, role))
            and not getattr(self._options, role)
            and not _find(name, header, role)
        }
        if "customer" in replaced:
            spare = [name for at, name in enumerate(header) if at not in (customer, *time, item)]
            if not _is_renamed(replaced["customer"], header[customer], spare):
                problem = (
                    f"The store's customers are in {replaced['customer']!r}, which this input lacks, and "
                    f"{header[customer]!r} may be something else. Name the right column with --customer."
                )
                raise _listing(source, problem, header)
        tested = tuple(_one(each.column, "--where", header, source) for each in self._conditions)
        return Columns(customer, time, item, self._item_name(header, source), tested, header, replaced)

    def _item_name(self, header: tuple[str, ...], source: str) -> int | None:
        if self._options.item_name is not None:
            return _one(self._options.item_name, "--item-name", header, source)
        remembered = self._options.remembered.item_name
        return next(iter(_positions(remembered, header)), None) if remembered else None

    def _candidates(self, role: str, header: tuple[str, ...]) -> list[tuple[int, ...]]:
        given, remembered = getattr(self._options, role), getattr(self._options.remembered, role)
        if given is not None:
            return _find(given, header, role)
        return (remembered and _find(remembered, header, role)) or self._usual(role, header)

    def _usual(self, role: str, header: tuple[str, ...]) -> list[tuple[int, ...]]:
        # A column that the store's first input had, and that wasn't chosen then, means something else.
        rejected = self._options.remembered.passed_over.get(role, ())
        keys = list(map(_key, header))
        for tier in _TIERS[role]:
            if found := [(at,) for at, key in enumerate(keys) if key in tier and key not in rejected]:
                return list(found)
        return []


def _is_renamed(old: str, new: str, spare: list[str]) -> bool:
    """Whether `new` can only be the customer column `old`, given the columns that have no role."""
    old, new = _key(old), _key(new)
    if not spare or old[:4] == new[:4]:
        return True
    units = [next((unit for unit in _OTHER_UNITS if unit in name), None) for name in (old, new)]
    return units[0] == units[1] and not any(_key(name)[:3] == old[:3] for name in spare)


def _tidy(names: Sequence[str]) -> tuple[str, ...]:
    return tuple(unicodedata.normalize("NFC", name.strip(OUTER_SPACE)) for name in names)


def _key(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.casefold())


def _positions(name: str, header: tuple[str, ...]) -> list[int]:
    """The columns with exactly this name or, failing that, with it in any case and punctuation."""
    (name,) = _tidy([name])
    exact = [at for at, each in enumerate(header) if each == name]
    key = _key(name)
    return exact or [at for at, each in enumerate(header) if key and _key(each) == key]


def _find(name: str, header: tuple[str, ...], role: str) -> list[tuple[int, ...]]:
    if role == "time" and name.count("+") == 1 and name not in header:
        dates, times = (_positions(part, header) for part in name.split("+"))
        if dates and times:
            return [(date, time) for date in dates for time in times]
    return [(at,) for at in _positions(name, header)]


def _one(name: str, option: str, header: tuple[str, ...], source: str) -> int:
    found = _positions(name, header)
    if len(found) != 1:
        raise _listing(
            source, f"{option} needs one column named {name!r}, and there are {len(found)}.", header
        )
    return found[0]


def _several(role: str, choices: list[str]) -> str:
    if len(set(choices)) == 1:
        return f"Several columns are named {choices[0]!r}: rename all but the {role} column."
    joined = ", or join a date and a time of day with --time DATE+TIME" if role == "time" else ""
    return f"The {role} could be {' or '.join(map(repr, choices))}: choose with --{role}{joined}."


def _listing(source: str, problem: str, header: tuple[str, ...]) -> InputError:
    listed = ", ".join(repr(name[:60]) for name in header[:100]) + (", ..." if len(header) > 100 else "")
    return InputError(f"{source}: {problem} The columns are: {listed}.")
