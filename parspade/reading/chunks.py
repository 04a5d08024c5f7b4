"""Rows as they pass from the tasks that read them to those that index them.

Each chunk numbers its own customers and items, so reading shares nothing. Its rows are grouped by customer,
in the order of the ids' hashes, so the rows of any bucket are one slice of it. Its arrays have the narrowest
types, as all chunks wait in memory or on disk until the last is read.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from parspade.kernels.hashes import hash_labels
from parspade.kernels.read import digest_rows, group_rows
from parspade.model.arrays import distinct, narrowest, owners, text_array, text_buffers, to_arrow
from parspade.reading.columns.cleaning import LabelFacts
from parspade.reading.times.decimals import Ticks
from parspade.runtime.parcels import Parcel
from parspade.runtime.workspace import Workspace

PREFIX_BITS = 16
_ODD_CONSTANT = 0x9E3779B97F4A7C15
_NO_SUMS = np.empty(0, np.uint64)


def prefixes_of(hashes: np.ndarray) -> np.ndarray:
    return (hashes >> np.uint64(64 - PREFIX_BITS)).astype(np.uint16)


class Witness(NamedTuple):
    """A time that a message can point to."""

    value: str
    place: Callable[[], str]


class Rows(NamedTuple):
    """A chunk's content, while a task works on it. Each customer's rows are in the order read."""

    customers: pa.LargeStringArray | None  # None for sequences, which get their ids once all are counted
    customer: np.ndarray  # int32 index into `customers`, or the sequence's place in the chunk
    by_style: dict[str, Ticks]  # the times, in each --time-format that suits them
    codes: dict[
        str, np.ndarray
    ]  # int32 indexes into the chunk's labels: "item", and maybe "name"; "step" is a flag

    def take(self, rows: np.ndarray) -> "Rows":
        by_style = {name: ticks.take(rows) for name, ticks in self.by_style.items()}
        return Rows(
            self.customers,
            self.customer[rows],
            by_style,
            {name: codes[rows] for name, codes in self.codes.items()},
        )

    def where(self, kept: np.ndarray) -> "Rows":
        """If a step loses its first row, the next one opens it."""
        if kept.all():
            return self
        rows = self.take(places := np.flatnonzero(kept))
        if "step" in self.codes:
            rows.codes["step"] = (np.diff(self.codes["step"].cumsum()[places], prepend=-1) > 0).astype(
                np.int32
            )
        return rows

    def hashes(self, first_sequence: int = 0) -> np.ndarray:
        """One for each customer. That of a sequence depends on its place in its batch."""
        if self.customers is not None:
            return hash_labels(self.customers)
        return (first_sequence + np.arange(self.customer.max(initial=0) + 1)).astype(
            np.uint64
        ) * _ODD_CONSTANT


@dataclass(frozen=True, eq=False, repr=False)
class Chunk:
    """The facts are small, and all that the main process needs."""

    parcel: Parcel
    labels: dict[str, pa.LargeStringArray]  # clean and distinct, for each of the rows' codes
    kind: str  # of its times
    witness: Witness
    ids: LabelFacts = field(default_factory=LabelFacts)
    sequences: int = 0
    size: int = 0  # in rows
    customers: int = 0  # with ids
    decimals: dict[str, int] = field(default_factory=dict)  # the most, in each style
    magnitudes: dict[str, Fraction] = field(default_factory=dict)
    digest: int | None = None  # known if there is one style on one scale, and it has ids
    name_pairs: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))  # each `item << 32 | name`

    @property
    def by_style(self) -> dict[str, Ticks]:
        arrays = self.parcel.arrays
        return {
            name: Ticks(
                arrays[f"time {name}"].astype(np.int64, copy=False), arrays.get(f"decimals {name}", most)
            )
            for name, most in self.decimals.items()
        }

    def rows(self) -> Rows:
        arrays, codes = self.parcel.arrays, {name: self.parcel[name].astype(np.int32) for name in self.labels}
        if "customer" in arrays:
            return Rows(None, arrays["customer"], self.by_style, codes)
        customers = text_array(arrays["id_bytes"], arrays["id_start"].astype(np.int64))
        return Rows(customers, owners(np.diff(arrays["start"])).astype(np.int32), self.by_style, codes)

    def holding(self, rows: Rows, workspace: Workspace, with_digest: bool = True) -> "Chunk":
        """This chunk with other rows."""
        arrays, digest, name_pairs = {"customer": rows.customer}, None, self.name_pairs
        ticks, *others = rows.by_style.values()
        by_style = {
            name: each._replace(values=narrowest(each.values)) for name, each in rows.by_style.items()
        }
        codes = {name: narrowest(values) for name, values in rows.codes.items()}
        if rows.customers is not None:
            hashes = rows.hashes()
            if with_digest and not others and isinstance(ticks.decimals, int):
                digest = self.digest_of(rows, ticks.values, hashes)
            arrays, order = _grouped(rows.customers, rows.customer, prefixes_of(hashes))
            by_style = {name: ticks.take(order) for name, ticks in by_style.items()}
            codes = {name: values.take(order) for name, values in codes.items()}
        for name, (values, decimals) in by_style.items():
            arrays |= {f"time {name}": values} | (
                {} if isinstance(decimals, int) else {f"decimals {name}": decimals}
            )
        if "name" in codes:
            name_pairs = distinct(codes["item"].astype(np.int64) << 32 | codes["name"])
        return replace(
            self,
            parcel=workspace.parcel("chunk", arrays | codes),
            size=len(rows.customer),
            customers=0 if rows.customers is None else len(rows.customers),
            decimals={name: ticks.most_decimals for name, ticks in by_style.items()},
            magnitudes={name: ticks.magnitude() for name, ticks in by_style.items()},
            digest=digest,
            name_pairs=name_pairs,
        )

    def digest_of(
        self, rows: Rows, times: np.ndarray, hashes: np.ndarray, sums: np.ndarray = _NO_SUMS
    ) -> int:
        return digest_rows(
            rows.customer, times, rows.codes["item"], hashes, hash_labels(self.labels["item"]), sums
        )

    def sequence_digests(self, first_sequence: int) -> np.ndarray:
        """What each of its sequences adds to its batch's digest."""
        rows, sums = self.rows(), np.zeros(self.sequences, np.uint64)
        self.digest_of(rows, next(iter(rows.by_style.values())).values, rows.hashes(first_sequence), sums)
        return sums


def _grouped(
    customers: pa.LargeStringArray, customer: np.ndarray, prefixes: np.ndarray
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """The arrays that describe the customers, and the order of the rows."""
    by_prefix = prefixes.argsort(kind="stable")
    start, order = np.empty(len(customers) + 1, np.int32), np.empty(len(customer), np.int64)
    group_rows(customer, by_prefix, np.zeros(len(customers), np.int32), start, order)
    id_bytes, id_start = text_buffers(customers.take(to_arrow(by_prefix)))
    return {
        "prefix": prefixes.take(by_prefix),
        "id_bytes": id_bytes,
        "id_start": narrowest(id_start),
        "start": start,
    }, order
