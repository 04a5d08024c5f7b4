"""Running tasks of a search. The same code serves this process, local workers and Dask workers."""

import json
import os
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from parspade.errors import DamagedStoreError, LimitError, WorkerError
from parspade.kernels import stream, timed
from parspade.kernels.closure import item_fits
from parspade.kernels.walk import drop_dead_ends, walk_classes
from parspade.model import layouts
from parspade.model.clock import Clock
from parspade.model.layouts import PADDING
from parspade.model.settings import NO_GAP_LIMIT, Constraints
from parspade.model.tuning import Tuning
from parspade.runtime.allocator import uncounted
from parspade.runtime.bundle import map_file, read_bundle, write_bundle, write_sealed
from parspade.runtime.tasks import keeping
from parspade.runtime.workspace import Workspace
from parspade.search.guide import narrowed
from parspade.store.block import Block
from parspade.store.idlists import Idlists
from parspade.store.manifest import BlockEntry

NO_LIMIT = 2**62
NODES_NAME = "nodes"
_FIRST_ARENA_BYTES = 512 << 20  # only what is touched takes memory
_FIRST_CAPACITY = 1 << 20
_LONG_HISTORY = 1024
_STREAM_ARRAYS = ("cells", "reaches", "anchors", "anchor_start")


class Task(NamedTuple):
    nodes: np.ndarray  # the items whose parent classes to walk or, with a guide, its nodes to count
    guide: np.ndarray | None = None  # to what another task left, all in one parent class
    budget: int = NO_LIMIT
    deepest: int = NO_LIMIT
    spill_nodes: int = NO_LIMIT


class Part(NamedTuple):
    """What a task found. In `deferred`, ~i stands for its own i-th new node."""

    nodes: np.ndarray | Path  # many go into a file, so that no one process has to handle them all
    size: int
    repeated: int  # how many more nodes they stand for, as some share their children
    patches: np.ndarray
    deferred: np.ndarray  # a guide
    patterns: int
    tied: int  # of those, the ones with a suffix that has the support of its own parent
    roots_begun: int
    cut_short: bool


@dataclass(frozen=True)
class Job:
    """What all tasks of one search have in common. It is small, and goes along with each task."""

    name: str
    rules: dict[str, int]  # fields of layouts.RULES
    minus_blocks: int  # how many of the last blocks count against a support
    decimals: int
    workspace: tuple[Path, int, bool]  # a worker's scratch folder, memory, and whether that folder is memory
    shared_file: Path = field(default_factory=Path)  # the tree, its flags and the blocks

    @property
    def timed(self) -> bool:
        """Whether it may need the timed layout."""
        rules = self.rules
        return rules["min_gap"] > 0 or rules["max_window"] < NO_GAP_LIMIT or not rules["by_siblings"]


def walk_rules(
    constraints: Constraints, clock: Clock, tuning: Tuning, min_count: int, floor: int, gains: bool
) -> dict[str, int]:
    return {
        "min_count": min_count,
        "floor": min_count if constraints.closed else floor,
        "gains": gains,
        # A tree of closed patterns lacks the siblings of its nodes.
        "by_siblings": constraints.by_siblings and not (constraints.closed and gains),
        "closed": constraints.closed and not gains,
        "dense_ratio": tuning.dense_ratio,
        "few_members": tuning.few_members,
        "long_history": _LONG_HISTORY,
        "most_timed_entries": layouts.MOST_TIMED_ENTRIES,
        "work_per_approach": tuning.work_per_approach,
        **{
            name: min(getattr(constraints, name) or NO_LIMIT, NO_LIMIT)
            for name in ("max_length", "max_events", "max_event_size")
        },
        **constraints.gaps(clock)._asdict(),
    }


class Walker:
    """The buffers of one thread, set up for one job."""

    def __init__(
        self, job: Job, idlists: Idlists, shared: dict[str, np.ndarray], workspace: Workspace
    ) -> None:
        self.job, self._idlists, self._shared, self._workspace = job, idlists, shared, workspace
        self._blocks = idlists.records.copy()
        self._blocks["shift"][len(self._blocks) - job.minus_blocks :] = layouts.MINUS_SHIFT
        self._blocks["sampled"] = shared.get("sample", 0)
        self._private_bytes = workspace.memory // 2 - PADDING  # a larger arena is a scratch file
        self._arena_bytes = min(_FIRST_ARENA_BYTES, self._private_bytes)
        self._capacity = _FIRST_CAPACITY
        self._allocate()

    def run(self, task: Task) -> Part:
        given = None if task.guide is None else narrowed(task.guide, task.nodes)
        roots = np.ascontiguousarray(task.nodes if given is None else [0], np.int32)
        while True:
            guide = self._arrays["own_guide"] if given is None else given
            output, self._walk["arena"]["peak"] = self._walk["output"][0], 0
            self._walk["task"] = guide.ctypes.data, task.deepest, task.budget, 0
            for count in layouts.OUTPUT_COUNTS:
                output[count] = 0
            begun = walk_classes(self._walk.ctypes.data, roots.ctypes.data, len(roots))
            if output["status"] == layouts.FINE:
                break
            if output["status"] == layouts.DAMAGED:
                raise self._idlists.blocks[output["damaged_block"]].damaged()
            if output["status"] == layouts.CLASS_TOO_LARGE:
                raise LimitError(
                    "Under gaps or a window, the customers of any one item can have up to "
                    f"{layouts.MOST_TIMED_ENTRIES:,} rows in all. Leave out the commonest with --ignore-item."
                )
            if output["status"] == layouts.ARENA_FULL:
                fits = self._arena_bytes < self._private_bytes
                self._arena_bytes = min(3 * self._arena_bytes, self._private_bytes if fits else NO_LIMIT)
            else:
                self._capacity *= 3
            self._allocate()
        if self.job.rules["closed"]:
            numbers = np.empty(output["node_count"] + 1, np.int32)
            drop_dead_ends(self._walk.ctypes.data, numbers.ctypes.data)
        size, patched = int(output["node_count"]), layouts.NODE_FIELDS * output["patch_count"]
        nodes = self._arrays["nodes"][: layouts.NODE_FIELDS * size]
        spill = size >= task.spill_nodes
        part = Part(
            nodes=write_sealed(self.job.shared_file.parent, NODES_NAME, {"nodes": nodes})
            if spill
            else nodes.copy(),
            size=size,
            repeated=int(output["repeated"]),
            patches=self._arrays["patches"][:patched].reshape(-1, layouts.NODE_FIELDS).copy(),
            deferred=self._arrays["deferred"][: output["deferred_count"]].copy(),
            patterns=int(output["patterns"]),
            tied=int(output["tied"]),
            roots_begun=begun,
            cut_short=begun < len(roots) or output["deferred_count"] > 0,
        )
        # The largest classes come first. The others shouldn't be left with their scratch file.
        arena = self._walk["arena"][0]
        if self._arena_bytes > self._private_bytes > 1.5 * (arena["peak"] - arena["top"]):
            self._arena_bytes = self._private_bytes
            self._allocate()
        return part

    def _allocate(self) -> None:
        self._arrays: dict[str, np.ndarray] = {}  # frees the old arena first
        width = 2 * len(self._idlists.item_of_id) + 8  # a class has up to two members per item
        self._arrays = arrays = uncounted(self._buffers, width)
        self._walk = np.zeros(1, layouts.WALK)
        arena = arrays["top"].ctypes.data
        values = self.job.rules | {name: len(array) and array.ctypes.data for name, array in arrays.items()}
        values |= {
            "sampling": "sample" in self._shared,
            "node_total": len(self._shared["flags"]),
            "has_ordered_ties": self._idlists.stepped,
            "block_count": len(self._blocks),
            "root_candidate_count": len(arrays["root_candidates"]),
            "fresh_count": len(arrays["fresh_items"]),
            "width": width,
            "top": arena + PADDING,
            "end": arena + (self._arena_bytes & -8),
            "item_fits": item_fits.load() if self.job.rules["closed"] else 0,
            **{f"{step}_timed": self._timed_step(step) for step in ("open", "count", "descend")},
            "first_minus": self._shared.get("first_minus", [0])[0],
            "walk": self._walk.ctypes.data,
            "capacity": self._capacity,
        }
        for group, name in layouts.GIVEN_FIELDS:
            self._walk[group][name] = values.pop(name)
        assert not values, f"layouts.WALK takes no {list(values)}"

    def _timed_step(self, step: str) -> int:
        if "anchors" in self._shared:  # even if the window is too wide to rule anything out
            return int(getattr(stream, f"{step}_stream").load())
        return int(getattr(timed, f"{step}_timed").load()) if self.job.timed else 0

    def _buffers(self, width: int) -> dict[str, np.ndarray]:
        """By the fields of layouts.WALK that point at them."""
        idlists, shared, rules = self._idlists, self._shared, self.job.rules
        most_customers = max((block.entry.customers for block in idlists.blocks), default=0)
        frequent = idlists.item_ids[shared["support"][: len(idlists.item_ids)] >= rules["min_count"]]
        joins = np.flatnonzero([rules["max_events"] > 1, rules["max_event_size"] > 1])
        root_candidates, is_root_candidate = (
            np.add.outer(joins * width, frequent),
            np.zeros(2 * width, np.uint8),
        )
        is_root_candidate[root_candidates] = 1
        # At their first size, these are mostly never touched.
        empty: Any = np.empty if self._capacity == _FIRST_CAPACITY else self._workspace.array
        return {
            "root_candidates": root_candidates.ravel().astype(np.int32) << layouts.SLOT_SHIFT,
            "is_root_candidate": is_root_candidate,
            "blocks": self._blocks,
            "id_of_item": idlists.item_ids,
            "item_of_id": idlists.item_of_id,
            "item_support": shared["support"],
            **{name: shared[name] for name in (*layouts.COLUMNS, "flags")},
            **{name: shared.get(name, np.empty(0)) for name in _STREAM_ARRAYS},
            "item_flags": shared["item_flags"],
            "fresh_items": np.flatnonzero(shared["item_flags"] & layouts.FRESH).astype(np.int32),
            **{name: np.zeros(2 * width, np.int64) for name in ("tallies", "stamps", "cursors")},
            "tried": np.zeros(width, np.int64),
            "indexes": np.zeros(layouts.INDEX_CHAINS, np.int64),
            "last_children": np.zeros(layouts.LENGTHS_APART, np.int64),
            "new_slots": np.full(2 * width, -1, np.int32),
            "listed_keys": np.empty(2 * width, np.int64),
            "listed": np.empty(2 * width, np.int32),
            "listed_tallies": np.empty(2 * width, np.int32),
            "precedents": np.zeros(1 << layouts.PRECEDENT_BITS, layouts.PRECEDENT),
            "signatures": np.empty(layouts.SIGNATURE_WORDS + layouts.LONGEST_SIGNATURE, np.int64),
            "root_reach": np.zeros(most_customers, np.uint8),
            "need_reach": np.zeros(most_customers, np.uint8),
            "top": self._workspace.array(self._arena_bytes + PADDING, np.uint8),
            **{name: empty(layouts.NODE_FIELDS * self._capacity, np.int32) for name in ("nodes", "patches")},
            **{name: empty(self._capacity, layouts.GUIDE) for name in ("deferred", "own_guide")},
        }


def share(job: Job, idlists: Idlists, shared: dict[str, np.ndarray]) -> None:
    """Write what other processes need for the job, so that its tasks needn't carry it."""
    blocks = json.dumps([(str(block.path), vars(block.entry), block.trusted) for block in idlists.blocks])
    listed = np.frombuffer(blocks.encode(), np.uint8)
    write_bundle(job.shared_file, shared | {"item_ids": idlists.item_ids, "blocks": listed})


def run_on_worker(job: Job, task: Task) -> Part:
    with keeping(job.name, list) as idle:
        return walk_with(idle, partial(_open_walker, job), task)


def walk_with(idle: list[Walker], new_walker: Callable[[], Walker], task: Task) -> Part:
    """The threads of a process share their idle walkers."""
    try:
        walker = idle.pop()
    except IndexError:
        walker = new_walker()
    part = walker.run(task)
    idle.append(walker)
    return part


def _open_walker(job: Job) -> Walker:
    try:
        shared = read_bundle(map_file(job.shared_file))
        listed = json.loads(shared["blocks"].tobytes())
        blocks = [Block.open(Path(path), BlockEntry(**entry), trusted) for path, entry, trusted in listed]
    except (OSError, DamagedStoreError) as error:
        raise WorkerError(
            f"The worker on {os.uname().nodename} can't see the store. It must be on a file system that all "
            f"workers share, at the same path. {error}"
        ) from error
    scratch, memory, in_memory = job.workspace
    workspace = Workspace(scratch if scratch.is_dir() else job.shared_file.parent, memory, 1, in_memory)
    return Walker(job, Idlists(blocks, shared["item_ids"], job.decimals), shared, workspace)
