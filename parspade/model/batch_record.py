"""What a store keeps about one batch. It names files, so it stays out of the lattice file."""

import hashlib
from dataclasses import dataclass, field
from typing import Any

from parspade.errors import InputError

UNKNOWN_BATCH = 0  # supplied the rows that a store had in format 1


def salted(salt: str, *values: object) -> str:
    """Stands for values that the store must recognise, but not keep."""
    text = "\0".join(map(str, values)).encode(errors="surrogatepass")
    return hashlib.blake2s(text, digest_size=8, key=salt.encode()).hexdigest()


@dataclass
class BatchRecord:
    number: int
    name: str = ""  # as messages gave it; emptied when an erasure leaves it no rows
    path: str = ""  # absolute, and emptied with the name; frames and pipes have none
    keys: list[str] = field(default_factory=list)  # salted: its path, and its file's own name
    applied: str = ""  # ISO time, UTC
    rows: int = 0  # distinct, and still in the store
    span: list[float] = field(default_factory=list)  # under --time-bucket: its first and last time as given

    size: int = 0
    content: str = ""  # salted digest of its bytes
    marks: list[str] = field(default_factory=list)  # digests of bytes and of rows that it is known to cover
    stamps: list[str] = field(default_factory=list)  # salted: unchanged files, known without opening them
    choices: dict[str, str] = field(default_factory=dict)  # the options that picked its columns
    conditions: list[str] = field(default_factory=list)  # salted: each --where
    filters: list[str] = field(default_factory=list)  # salted: each filter that all its readings had
    withdrawn: list[str] = field(default_factory=list)  # path and content of its retracted or replaced files

    # The ids of its customers that came without, in their order: [first, count]. A first of 0 is unknown.
    sequences: list[list[int]] = field(default_factory=list)
    repeats: bool = False  # under --ties ordered: it repeats the steps of earlier batches
    inherited: bool = False  # it was applied in format 1, so the rows that it had then aren't traced to it
    erased: bool = False  # one of its customers without ids was forgotten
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

    def withdraw(self, remember: bool) -> None:
        """Stop standing for the inputs so far. With `remember`, its file is known if it stays where it is."""
        if remember and self.keys:
            self.withdrawn.append(self.keys[0] + self.content)
        self.marks, self.stamps = [], []

    def require_traced(self) -> None:
        if self.inherited:
            raise InputError(
                f"{self.name or f'Batch {self.number}'} was applied in format 1, which didn't record "
                "where rows came from, so it can't be retracted or replaced. Mine again to correct it."
            )


def last_of_name(
    name: str, by_path: list[BatchRecord], by_file_name: list[BatchRecord]
) -> BatchRecord | None:
    """A file's name alone must not stand for files in several folders."""
    folders = {record.keys[0]: record for record in by_file_name}
    if not by_path and len(folders) > 1:
        numbers = ", ".join(str(record.number) for record in list(folders.values())[-5:])
        raise InputError(
            f"Batches from several folders are named like {name}, such as {numbers}. Give the path that the "
            "one you mean had, or --retract with its number. `info --batches` lists them."
        )
    return next(reversed(by_path or by_file_name), None)
