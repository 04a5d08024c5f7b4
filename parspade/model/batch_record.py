"""What a store keeps about its inputs. It names files, so it stays out of the lattice file."""

import hashlib
from dataclasses import dataclass, field
from typing import Any

from parspade.errors import InputError

UNKNOWN_BATCH = 0  # supplied the rows that a store had in format 1
NUMBERING_OPTIONS = ("weight", "no_header")  # they decide which number a line without an id gets


def salted(salt: str, *values: object) -> str:
    """Stands for values that the store must recognise, but not keep."""
    text = "\0".join(map(str, values)).encode(errors="surrogatepass")
    return hashlib.blake2s(text, digest_size=8, key=salt.encode()).hexdigest()


@dataclass
class BatchRecord:
    number: int
    name: str = ""  # as messages gave it; emptied when it is retracted, or an erasure leaves it no rows
    path: str = ""  # its file's location, emptied with the name; frames and pipes have none
    key: str = ""  # salted: its path
    file_key: str = ""  # salted: its file's own name
    found: bool = False  # in a folder, rather than named
    applied: str = ""  # ISO time, UTC
    rows: int = 0  # distinct, and still in the store

    size: int = 0
    content: str = ""  # salted digest of its unpacked bytes, or a frame's digest
    opening: str = ""  # likewise of its first bytes, if it has no ids
    earlier: list[str] = field(default_factory=list)  # its contents before it grew
    digest: str = ""  # of its rows

    choices: dict[str, str] = field(default_factory=dict)  # the options that it was read with
    conditions: list[str] = field(default_factory=list)  # salted: each --where
    filters: list[str] = field(default_factory=list)  # salted: each filter that all its readings had
    overlap: str = ""  # whether its steps "follow" or "repeat" those of earlier batches
    numbers_steps: bool = False  # it has ids but no times

    # The ids of its customers that came without, in their order: [first, count]. A first of 0 is unknown.
    sequences: list[list[int]] = field(default_factory=list)
    erased: bool = False  # one of those was forgotten
    since: int = 0  # the first round of erasures that came after it
    replaced_until: str = ""  # the last time of the input that replaced it after such a round
    inherited: bool = False  # it was applied in format 1, so the rows that it had then aren't traced to it
    of_format_2: bool = False  # its content was taken then, so of a compressed file as it was
    retracted: bool = False

    def as_dict(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value}

    def number_sequences(self, count: int, last_number: int) -> int:
        """See that `count` customers have ids. New ones follow `last_number`; returns the last."""
        lacking = count - sum(size for _, size in self.sequences)
        if lacking <= 0:
            return last_number
        if self.sequences and self.sequences[-1][0] and sum(self.sequences[-1]) == last_number + 1:
            self.sequences[-1][1] += lacking
        else:
            self.sequences.append([last_number + 1, lacking])
        return last_number + lacking

    def retract(self) -> None:
        self.retracted, self.name, self.path = True, "", ""

    def require_traced(self) -> None:
        if self.inherited:
            raise InputError(
                f"{self.name or f'Batch {self.number}'} was applied in format 1, which didn't record "
                "where rows came from, so it can't be retracted or replaced. Mine again to correct it."
            )


@dataclass
class InputMemory:
    """What a store knows of inputs besides its batches."""

    salt: str = ""  # without one, nothing will be kept
    # Contents that were declared wrong, each with the batch that was corrected, or 0 if it was retracted.
    withdrawn: dict[str, int] = field(default_factory=dict)
    states: dict[str, tuple[str, str, int]] = field(default_factory=dict)  # by key: state, content and size
    former: list[BatchRecord] = field(default_factory=list)  # of an overwritten store that had erasures
    inherited_digests: list[str] = field(default_factory=list)  # of the rows of format 1's inputs
    inherited_numbers: int = 0  # format 1 numbered customers up to here
    has_packed_contents: bool = False  # format 2 took the digests of files as they were packed

    def withdraw(self, record: BatchRecord) -> None:
        if record.key:
            contents = (record.content, *record.earlier)
            self.withdrawn |= dict.fromkeys(contents, 0 if record.retracted else record.number)
