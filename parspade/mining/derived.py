"""Searches that answer a query. They leave the store as it is."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from parspade.errors import WorkerError
from parspade.indexing.numbering import number_items
from parspade.indexing.sorting import relabelled
from parspade.model.arrays import texts_of, to_arrow
from parspade.model.settings import DEFAULT_MAX_PATTERNS
from parspade.model.tree import Tree, reseeded, seed_tree
from parspade.runtime.allowance import Allowance
from parspade.search.completion import grow
from parspade.search.scheduler import Context
from parspade.store.block import Block, write_block
from parspade.store.idlists import Idlists
from parspade.store.snapshot import Snapshot, StaleSnapshot


@contextmanager
def temporary_context(
    snapshot: Snapshot, allowance: Allowance, longest: int | None = None
) -> Iterator[Context]:
    manifest, most = snapshot.manifest, allowance.options.max_patterns
    if most == DEFAULT_MAX_PATTERNS:  # a store that was allowed more may be asked about them
        most = max(most, 2 * manifest.patterns)
    limits = manifest.constraints
    if longest and not limits.closed:  # a search for closed patterns takes no limits
        limits = replace(limits, max_length=min(longest, limits.max_length or longest))
    allowance.expect(math.inf)  # what a search finds may be of any size
    with (
        allowance.running(limits.units, max_patterns=most) as (run, folder),
        allowance.spilling(),
    ):
        yield Context(run, run.workspace(folder), folder, limits, manifest.clock)


def mine_again(
    snapshot: Snapshot, allowance: Allowance, min_count: int, floor: int | None, longest: int | None = None
) -> Tree:
    """The frequent nodes of the store's idlists, with every candidate whose support reaches `floor`."""
    idlists = snapshot.opened_idlists or snapshot.idlists("Mining")
    with temporary_context(snapshot, allowance, longest) as context:
        if context.run.workers > 1 or context.run.on_cluster:
            blocks = [_with_file(context, block) for block in idlists.blocks]
            idlists = Idlists(blocks, idlists.item_ids, idlists.decimals)
        try:
            return grow(context, idlists, reseeded(snapshot.tree, min_count), floor=floor)
        except WorkerError:
            if snapshot.is_current():
                raise
            raise StaleSnapshot(f"{snapshot.path} was updated meanwhile. Open it again.") from None


def _with_file(context: Context, block: Block) -> Block:
    """Workers open blocks by name, which one loses to an update, or if its lattice is kept nowhere."""
    if block.path.exists():
        return block
    context.workspace.count_file(block.entry.size)
    (context.folder / block.path.name).write_bytes(block.content)
    return Block.open(context.folder / block.path.name, block.entry, block.trusted)


def mine_groups(
    snapshot: Snapshot,
    allowance: Allowance,
    groups: dict[str, list[int]],
    min_count: int,
    longest: int | None,
) -> Tree:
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
    with temporary_context(snapshot, allowance, longest) as context:
        blocks = []
        for histories in idlists.histories(members, need_all=False):
            regrouped = relabelled(histories, sources, np.concatenate(numbers))
            blocks.append(write_block(context.folder, 0, regrouped, ids, idlists.decimals))
        grouped = Idlists(blocks, ids, idlists.decimals)
        context = replace(context, constraints=replace(context.constraints, ends_with=tuple(targets)))
        supports = grouped.current_supports(True) if context.constraints.occurrences else grouped.supports()
        return grow(context, grouped, seed_tree(labels, supports, min_count, len(targets)), floor=min_count)
