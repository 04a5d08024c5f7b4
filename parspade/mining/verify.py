"""Checking a store: its checksums and invariants and, on request, its supports."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from parspade.errors import DamagedStoreError
from parspade.mining.derived import mine_again
from parspade.model.layouts import CLOSED, UNCLOSED
from parspade.model.tree import ROOT, counterparts, still_patterns
from parspade.runtime.allowance import Allowance
from parspade.search.prune import without_dead_ends
from parspade.store.idlists import add_supports
from parspade.store.provenance import ledger_invariants
from parspade.store.snapshot import Snapshot, StaleSnapshot, open_snapshot


def verify_store(path: Path, recount: bool, allowance: Allowance) -> Snapshot:
    """Raise DamagedStoreError for the first fault. A lone lattice file is checked as far as it can be."""
    while True:
        snapshot = open_snapshot(path)
        allowance.expect(snapshot.query_bytes)
        try:
            with allowance.spilling():
                _require(snapshot, _tree_invariants(snapshot))
                if snapshot.has_idlists or recount or Path(path).is_dir():
                    _require(snapshot, _idlist_invariants(snapshot))
                    _require(snapshot, ledger_invariants(snapshot))
                if recount:
                    _require(snapshot, _recounted_invariants(snapshot, allowance))
            return snapshot
        except StaleSnapshot:
            continue


def _require(snapshot: Snapshot, invariants: Iterable[tuple[object, str]]) -> None:
    for holds, invariant in invariants:
        if not holds:
            raise DamagedStoreError(f"{snapshot.file} is wrong: it breaks the rule that {invariant}.")


def _tree_invariants(snapshot: Snapshot) -> Iterator[tuple[object, str]]:
    tree, manifest, items = snapshot.tree, snapshot.manifest, len(snapshot.tree.labels)
    parent, frequent = tree.parent[items:], tree.frequent()
    roots = (tree.parent[:items] == ROOT).all() and np.array_equal(tree.item[:items], np.arange(items))
    yield roots and len(np.unique(snapshot.catalog.ids)) == items, "each item has one row and one id"
    yield ((parent >= 0) & (parent < np.arange(items, len(tree)))).all(), "a node follows its parent"
    yield (np.diff(tree.keys) > 0).all() and (tree.item < items).all(), "nodes are distinct and in order"
    yield frequent[parent].all(), "only frequent nodes have children"
    yield (tree.support[items:] <= tree.support[parent]).all(), "no node has more support than its parent"
    yield (tree.ceiling[frequent] < tree.min_count).all(), "ceilings are below the minimum count"
    marked = np.isin(tree.ceiling, (CLOSED, UNCLOSED))
    yield np.array_equal(marked, frequent & manifest.constraints.closed), "only --closed marks nodes, and all"
    if tree.closed:
        equalled = parent[tree.support[items:] == tree.support[parent]]
        yield (
            (tree.ceiling[equalled] == UNCLOSED).all(),
            "a closed pattern has more support than its children",
        )
        yield len(without_dead_ends(tree)) == len(tree), "every node leads to a closed pattern"
    yield tree.patterns().sum() == manifest.patterns, "the manifest counts the frequent nodes"
    min_count = manifest.threshold.min_count(manifest.customers)
    yield tree.min_count == min_count, "the minimum count follows from the threshold"


def _idlist_invariants(snapshot: Snapshot) -> Iterator[tuple[object, str]]:
    idlists, items = snapshot.idlists("Verifying"), len(snapshot.tree.labels)
    idlists.check()
    supports, customers = np.zeros(items, np.int64), 0
    for histories in idlists.histories():
        customers += len(histories.customers)
        yield (histories.item >= 0).all(), "the idlists hold only its items"
        add_supports(histories, supports)
    if snapshot.manifest.constraints.occurrences:
        supports = idlists.current_supports(occurrences=True)
    yield customers == snapshot.manifest.customers, "the manifest counts the idlists' customers"
    yield np.array_equal(supports, snapshot.tree.support[:items]), "items' supports are as in the idlists"


def _recounted_invariants(snapshot: Snapshot, allowance: Allowance) -> Iterator[tuple[object, str]]:
    tree = snapshot.tree
    fresh = mine_again(snapshot, allowance, tree.min_count, None)
    stored = counterparts(fresh, tree)
    found, patterns = stored >= 0, fresh.patterns()
    same_patterns = (
        still_patterns(fresh, tree)[patterns].all() and patterns.sum() == snapshot.manifest.patterns
    )
    yield same_patterns, "it holds the patterns that a fresh mine finds"
    yield np.array_equal(fresh.support[found], tree.support[stored[found]]), "supports are exact"
    bounds = tree.ceiling[stored[fresh.parent[~found]]]
    yield (fresh.support[~found] <= bounds).all(), "a ceiling bounds the candidates that aren't stored"
