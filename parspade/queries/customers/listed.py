"""The features of sequences that come as lists. They need no idlists, so one row takes very little time."""

from dataclasses import replace
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa

from parspade.model.arrays import chunks, offsets_of, texts_of, to_numpy
from parspade.model.histories import Histories
from parspade.model.labels import clean_labels
from parspade.model.reading import LABEL
from parspade.queries.customers.features import cells_of, matrix_of
from parspade.queries.customers.finder import Finder
from parspade.queries.patterns.spelling import Patterns
from parspade.queries.patterns.vocabulary import Vocabulary
from parspade.reading.columns.cleaning import find_doubtful
from parspade.reading.parsers.sequences import listed_rows, sequence_lengths
from parspade.store.manifest import Manifest

EVENTS_AT_ONCE = 1 << 17
_SOURCE, _SKIPPED = "The list", -1


class ListedFeatures:
    """Reads and matches sequences as those were that a lattice was mined from."""

    def __init__(self, patterns: pa.ListArray, manifest: Manifest) -> None:
        self._reading, self._columns = manifest.input_options, len(patterns)
        # Items that no pattern has are all the last one. They still make events, which gaps may count.
        labels = patterns.flatten().flatten().unique().to_pylist()
        self._other, vocabulary = len(labels), Vocabulary(texts_of([*labels, ""]))
        skipped = dict.fromkeys(["", *self._reading.ignore_item], _SKIPPED)
        self._numbers = skipped | {label: number for number, label in enumerate(labels)}
        bucket = Decimal(self._reading.time_bucket or 1).normalize()
        decimals = max(0, -int(bucket.as_tuple().exponent))
        self._ticks_an_event, self._ticks_a_bucket = 10**decimals, int(bucket.scaleb(decimals))
        gaps = manifest.constraints.gaps(replace(manifest.clock, decimals=decimals))
        self._finder = Finder(Patterns.from_arrow(patterns, vocabulary), gaps, [], every=False, timed=False)

    def matrix(self, sequences: list[Any]) -> Any:
        lengths, cells = sequence_lengths(sequences, _SOURCE), []
        for part in chunks(lengths, EVENTS_AT_ONCE):
            found = self._finder.search(self._histories(sequences[part], lengths[part]))
            cells.append(cells_of(found, np.arange(part.start, part.stop, dtype=np.int32), self._columns))
        return matrix_of(cells, len(sequences), self._columns)

    def _histories(self, sequences: list[Any], lengths: np.ndarray) -> Histories:
        customer, time, labels = listed_rows(sequences, lengths, _SOURCE)
        time = time * self._ticks_an_event // self._ticks_a_bucket * self._ticks_a_bucket
        item, opens = self._items(labels), np.ones(len(time), bool)
        opens[1:] = (time[1:] != time[:-1]) | (customer[1:] != customer[:-1])
        rows = np.unique(opens.cumsum() << 32 | item + 1, return_index=True)[1]
        rows = rows[item[rows] != _SKIPPED]
        start = offsets_of(np.bincount(customer[rows], minlength=len(sequences)))
        return Histories(pa.nulls(len(sequences), pa.large_string()), start, time[rows], item[rows])

    def _items(self, labels: pa.Array) -> np.ndarray:
        encoded = labels.dictionary_encode("encode")
        distinct = clean_labels("" if each is None else each for each in encoded.dictionary.to_pylist())
        numbers = np.array([self._numbers.get(label, self._other) for label in distinct], np.int32)
        if self._reading.na_items != LABEL:
            numbers[find_doubtful(texts_of(distinct))] = _SKIPPED
        return numbers.take(to_numpy(encoded.indices))
