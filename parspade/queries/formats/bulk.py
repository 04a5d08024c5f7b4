"""The kernels' twins of `standard_order`, `spell` and `concatenate`. Loading them pays only for many rows."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from parspade.kernels.spell import order_level, spell_nodes, write_lines
from parspade.model.arrays import offsets_of, text_buffers, texts_of
from parspade.model.tree import ROOT, Tree
from parspade.queries.patterns.spelling import Patterns
from parspade.queries.patterns.vocabulary import Vocabulary

_SPARE = 16  # `write_lines` reads and writes this far past a text
_USUAL_TOKEN_BYTES = 24


def order_all(tree: Tree, chosen: np.ndarray) -> np.ndarray:
    """The nodes of a mask, in the standard order. Item numbers must be in label order."""
    counts = np.zeros(tree.support[tree.levels[0]].max() + 1, np.int64)
    for level in tree.levels:
        some = np.bincount(tree.support[level][chosen[level]])
        counts[: len(some)] += some
    by_support = (counts.sum() - counts.cumsum()).astype(np.int32)
    ordered, above, first_above = np.empty(counts.sum(), np.int32), np.array([ROOT], np.int32), ROOT
    for level in tree.levels:
        nodes = np.empty(level.stop - level.start, np.int32)
        scratch = np.zeros(2 * len(above) + 1, np.int32), np.zeros(len(tree.labels) + 1, np.int32)
        columns = tree.parent, tree.item, tree.same_event, tree.support
        order_level(*columns, chosen, level.start, first_above, above, nodes, *scratch, by_support, ordered)
        above, first_above = nodes, level.start
    return ordered


def spell_all(tree: Tree, vocabulary: Vocabulary, nodes: np.ndarray, lengths: np.ndarray) -> Patterns:
    start = offsets_of(lengths)
    item, joined = np.empty(start[-1], np.int32), np.empty(start[-1], bool)
    spell_nodes(
        tree.parent, tree.item, tree.same_event, nodes.astype(np.int32, copy=False), start, item, joined
    )
    patterns = Patterns(vocabulary, start, item, joined)
    return patterns.in_label_order() if tree.targets else patterns


def lines_of(
    patterns: Patterns, run_start: np.ndarray, tokens: Sequence[pa.Array], fillers: Sequence[pa.Array]
) -> np.ndarray:
    """Each pattern in each of the tokens' spellings, between the fillers of its run."""
    size = len(patterns.item) * len(tokens) * _USUAL_TOKEN_BYTES
    size += sum(np.diff(text_buffers(filler)[1]) @ np.diff(run_start) for filler in fillers)
    given = patterns.start, patterns.item, patterns.joined, run_start, *_padded(tokens), *_padded(fillers)
    while True:
        lines = np.empty(size + _SPARE, np.uint8)
        size = write_lines(*given, len(tokens), lines)
        if size + _SPARE <= len(lines):
            return lines[:size]


def _padded(texts: Sequence[pa.Array]) -> tuple[np.ndarray, np.ndarray]:
    data, start = text_buffers(pa.concat_arrays([*texts, texts_of([" " * _SPARE])]))
    return data, start[:-1]
