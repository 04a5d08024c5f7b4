"""What a store keeps of how its input was read. It goes into the lattice file: no ids and no paths."""

from dataclasses import asdict, dataclass, field
from typing import Any


@dataclass(frozen=True)
class Remembered:
    # The options of these names, as given or, for the first three, as found.
    customer: str | None = None
    time: str | None = None
    item: str | None = None
    item_name: str | None = None
    sequence: str | None = None
    sequence_keys: dict[str, str] = field(default_factory=dict)  # the --customer and --time that go with it
    weight: str | None = None
    step_separator: str | None = None
    item_separator: str | None = None
    no_header: bool = False
    input_format: str | None = None
    time_format: str | None = None
    time_bucket: str | None = None
    time_zone: str | None = None
    own_dates: bool = False  # with no zone, buckets follow each time's offset. Format 1 stores cut in UTC.
    encoding: str | None = None
    guessed_encoding: str | None = None  # the first that wasn't Unicode
    delimiter: str | None = None
    ties: str | None = None  # "ordered", or None for together
    where: list[str] = field(default_factory=list)  # it may name people, so the ledger keeps it
    ignore_item: list[str] = field(default_factory=list)
    passed_over: dict[str, list[str]] = field(default_factory=dict)  # columns that weren't chosen, by use
    text_ids: bool = False  # some id isn't a number, so NA is an id too
    text_items: bool = False
    whole_ids: bool = False  # all ids are whole numbers
    headless_ids: bool = False  # ids came in a format without column names, as cSPADE's is
    tested_customers: bool = False  # a format 1 store was mined with a --where that it didn't keep
    named_items: bool = False  # SPMF input had @ITEM names

    @property
    def has_ids(self) -> bool:
        """Whether customers came with ids, rather than being numbered as they were read."""
        return self.customer is not None or "customer" in self.sequence_keys or self.headless_ids

    def as_dict(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if value and name != "where"}
