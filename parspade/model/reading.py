"""How a log is read. A mine settles this value, the store keeps it, and later readers apply it or refuse."""

import re
from dataclasses import asdict, dataclass, field, fields
from typing import Any

# What words like NA are. The first two can be given. The last is for a log that has had them among numbers.
LABEL, MISSING, MISSING_AMONG_NUMBERS = "label", "missing", "missing among numbers"
# Under --no-customer, the customer column, which no table has, and the one id in it.
STREAM_COLUMN, STREAM_ID = "@stream", "stream"


@dataclass(frozen=True)
class Reading:
    """It goes into the lattice file, so it has no ids and no paths."""

    # The options of these names, as they were given or found. The first table that is read sets the columns.
    customer: str | None = None  # None if each row is a customer
    time: str | None = None  # None if steps count from 1
    item: str | None = None
    sequence: str | None = None  # in place of `item`
    item_name: str | None = None
    weight: str | None = None
    step_separator: str | None = None
    item_separator: str | None = None
    no_header: bool = False
    input_format: str | None = None
    encoding: str | None = None  # of text that isn't Unicode
    delimiter: str | None = None
    time_format: str | None = None
    time_bucket: str | None = None
    time_zone: str | None = None  # None if buckets follow each time's own offset
    ties: str | None = None  # "ordered", or None for together
    na_customers: str | None = None  # None while there have been only numbers
    na_items: str | None = None
    where: list[str] = field(default_factory=list)  # it may name people, so the ledger keeps it
    ignore_item: list[str] = field(default_factory=list)
    # What the input has been like.
    has_ids: bool = False  # customers came with ids, rather than being numbered as they were read
    whole_ids: bool = False  # all ids are whole numbers
    unused_id: str | None = None  # where each row is a customer, a column that could have named it
    named_items: bool = False  # SPMF input had @ITEM names
    tested_customers: bool = False  # a format 1 store was mined with a --where that it didn't keep

    def as_dict(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if value and name != "where"}

    @classmethod
    def from_format_2(cls, old: dict[str, Any]) -> "Reading":
        """Formats 1 and 2 kept notes for guessing again."""
        values = {each.name: old[each.name] for each in fields(cls) if each.name in old}
        keys, passed_over = old.get("sequence_keys", {}), old.get("passed_over", {})
        if sequence := old.get("sequence"):
            values |= {"customer": keys.get("customer"), "time": keys.get("time"), "item": None}
            first, dots, last = sequence.partition("..")
            stem, *others = (
                re.sub(r"\d+", "0", each) for each in (first, last, *passed_over.get("step", ()))
            )
            if dots and others[0] == stem and stem not in others[1:]:
                values["sequence"] = first + dots
        if old.get("time_bucket") and not (old.get("time_zone") or old.get("own_dates")):
            values["time_zone"] = "UTC"
        values["encoding"] = old.get("encoding") or old.get("guessed_encoding")
        return cls(
            **values,
            na_customers=LABEL if old.get("text_ids") else None,
            na_items=LABEL if old.get("text_items") else None,
            has_ids=bool(old.get("customer") or keys.get("customer") or old.get("headless_ids")),
            unused_id=next(iter(passed_over.get("row id", ())), None),
        )
