"""Searches that answer a query. They run in this process and leave the store as it is."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from parspade.indexing.numbering import number_items
from parspade.indexing.sorting import relabelled
from parspade.model.arrays import texts_of, to_arrow
from parspade.model.reports import Report
from parspade.model.settings import DEFAULT_MAX_PATTERNS
from parspade.model.tree import Tree, reseeded, seed_tree
from parspade.runtime.resources import temporary_parent
from parspade.runtime.run import Run, RunOptions
from parspade.search.completion import grow
from parspade.search.scheduler import Context
from parspade.store.block import write_block
from parspade.store.idlists import Idlists
from parspade.store.snapshot import Snapshot


@contextmanager
def temporary_context(snapshot: Snapshot, n_jobs: int | None = 1) -> Iterator[Context]:
    options = RunOptions(n_jobs, max_patterns=max(DEFAULT_MAX_PATTERNS, 2 * snapshot.manifest.patterns))
    with (
        tempfile.TemporaryDirectory(prefix="parspade-", dir=temporary_parent()) as name,
        Run(options, Report()) as run,
    ):
        folder = Path(name)
        yield Context(
            run, run.workspace(folder), folder, snapshot.manifest.constraints, snapshot.manifest.clock
        )


def count_border(snapshot: Snapshot, min_count: int) -> Tree:
    """The frequent nodes with every candidate that occurs at all."""
    idlists = snapshot.idlists("--border")
    with temporary_context(snapshot) as context:
        return grow(context, idlists, reseeded(snapshot.tree, min_count), floor=1)


def mine_all(snapshot: Snapshot, min_count: int) -> Tree:
    idlists = snapshot.idlists("Mining")
    with temporary_context(snapshot) as context:
        return grow(context, idlists, reseeded(snapshot.tree, min_count), floor=min_count)


def mine_groups(snapshot: Snapshot, groups: dict[str, list[int]], min_count: int) -> Tree:
    """Mine the customers that have a group, with each group in the place of its members.

    Every pattern that involves a group has its true support. The others have less.
    """
    idlists, tree = snapshot.idlists("A group query"), snapshot.tree
    members = np.array([item for items in groups.values() for item in items], np.int64)
    others = np.setdiff1d(np.arange(len(tree.labels)), members)
    ending = set(range(len(tree.labels) - tree.targets, len(tree.labels)))
    targets = [tree.labels[item].as_py() for item in sorted(ending.difference(members.tolist()))]
    targets += [name for name, items in groups.items() if ending.intersection(items)]
    names = texts_of([name for name, items in groups.items() for _ in items])
    labels, numbers = number_items([tree.labels.take(to_arrow(others)), names], tuple(targets))

    sources, ids = np.concatenate([others, members]), np.arange(len(labels), dtype=np.int32)
    with temporary_context(snapshot) as context:
        blocks = []
        for histories in idlists.histories(members, need_all=False):
            regrouped = relabelled(histories, sources, np.concatenate(numbers))
            blocks.append(write_block(context.folder, 0, regrouped, ids, idlists.decimals))
        grouped = Idlists(blocks, ids, idlists.decimals)
        context = replace(context, constraints=replace(context.constraints, ends_with=tuple(targets)))
        return grow(
            context, grouped, seed_tree(labels, grouped.supports(), min_count, len(targets)), floor=min_count
        )
