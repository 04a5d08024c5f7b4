"""Everything that a lattice file says about its store besides the nodes."""

import json
from dataclasses import asdict, dataclass, field

from parspade.model.clock import Clock
from parspade.model.reading import Reading
from parspade.model.settings import Constraints, Threshold

FORMAT_VERSION = 3


@dataclass(frozen=True)
class BlockEntry:
    """One immutable file of idlists."""

    name: str
    serial: int
    size: int
    checksum: str  # of the whole file
    directory_checksum: str  # of the small arrays that every reader needs
    customers: int
    entries: int
    decimals: int  # of the clock when it was written
    ticks: tuple[int, int]  # the range of its times
    began_checksum: str  # of its customers' first times, which only expiry reads
    hashes: tuple[int, int]  # the range of its customers' id hashes
    layout: dict[str, tuple[int, int]]  # array name: byte offset, length
    supplier_bytes: int = 0  # of each entry's code in `supplies`; 0 if all have the same suppliers
    stepped: bool = False  # events of one customer may share a time


@dataclass(frozen=True)
class LedgerEntry:
    name: str
    checksum: str


@dataclass(frozen=True)
class Manifest:
    threshold: Threshold
    constraints: Constraints
    clock: Clock
    input_options: Reading
    written_by: str  # parspade's version
    created: str  # ISO time, UTC
    updated: str
    generation: str = ""  # differs after every commit
    format_version: int = FORMAT_VERSION  # of the file that it was read from
    customers: int = 0
    patterns: int = 0
    updates: int = 0
    expired_before: str | None = None  # seconds since 1970, or the number itself, as a decimal
    batches: list[str] = field(default_factory=list)  # format 1 only: digests of its inputs' rows
    last_number: int = 0  # customers without an id are numbered on from here
    has_where: bool = False  # the conditions themselves are in the ledger
    blocks: list[BlockEntry] = field(default_factory=list)
    ledger: LedgerEntry | None = None  # format 1 has none

    @property
    def files(self) -> set[str]:
        """The names of all that it needs in the idlists folder."""
        return {entry.name for entry in (*self.blocks, self.ledger) if entry}

    def to_json(self) -> str:
        return json.dumps(
            vars(self)
            | {
                "threshold": str(self.threshold),
                "constraints": asdict(self.constraints),
                "input_options": self.input_options.as_dict(),
                "has_where": self.has_where or bool(self.input_options.where),
                "clock": asdict(self.clock),
                "blocks": [vars(block) for block in self.blocks],
                "ledger": self.ledger and vars(self.ledger),
            }
        )

    @classmethod
    def from_json(cls, text: bytes, version: int) -> "Manifest":
        values = json.loads(text) | {"format_version": version}
        values["threshold"] = Threshold.parse(values["threshold"])
        ends_with = tuple(values["constraints"].pop("ends_with"))
        values["constraints"] = Constraints(ends_with=ends_with, **values["constraints"])
        reading = values["input_options"]
        values["input_options"] = Reading.from_format_2(reading) if version < 3 else Reading(**reading)
        values["clock"] = Clock(**values["clock"])
        values["blocks"] = [
            BlockEntry(**block | {name: tuple(block[name]) for name in ("ticks", "hashes")})
            for block in values["blocks"]
        ]
        values["ledger"] = values.get("ledger") and LedgerEntry(**values["ledger"])
        return cls(**values)
