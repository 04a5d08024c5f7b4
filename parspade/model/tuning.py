"""Choices that change the speed of a run, never its patterns. Tests vary them to reach every path."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Tuning:
    # The dense kernel passes over every history for every member, so a member should be in one in this many.
    dense_ratio: int = 24
    few_members: int = 12  # up to this many, a timed class passes over its cells once for each member
    floor_share: float = 0.8  # of the minimum count; border nodes from there up are stored
    # Phase 2 first reads this share of the customers, if that should settle enough of the promoted patterns.
    sample_share: float = 0.25
    least_hopeful_share: float = 0.5
    # Below this minimum count, the ceilings that a sample gives are so near it that recounts undo the gain.
    least_sampled_count: int = 1000
    block_entries: int = 1_000_000  # no more than the customers that a block can number
    piece_bytes: int = 4 << 20  # the least text that is worth a task
    # A task's budget, in units of work (roughly nanoseconds): while workers may starve, and otherwise.
    short_task: int = 30_000_000
    long_task: int = 250_000_000
    cluster_task_factor: int = 8  # on budgets, as Dask spends milliseconds on each task
    # A later task must repeat the way down to the classes that it takes over. Do this many times that first.
    work_per_approach: int = 6
    # Worker processes take over from threads if a search seems to have this long to go, or has run this long.
    worth_starting_seconds: float = 10.0
    worth_moving_seconds: float = 0.6  # they take over any stage if that seems to save this much
    worth_sharing_seconds: float = 0.03  # one thread searches alone for this long
    patience_seconds: float = 0  # how long to wait for them, instead of searching meanwhile
    long_search_seconds: float = 10.0  # after this, a search looks for a reason to give
    checkpoint_seconds: float = 1.0
    reading_at_risk_seconds: float = 10.0  # what is read after this long is saved, so that a mine can resume
    patterns_before_diving: int = 2_000_000  # then a search looks ahead for a certain explosion
    # A search for closed patterns first tries to find all, while at most this share are tied. 0 skips that.
    most_tied_share: float = 0.25
    spill_nodes: int = 50_000  # a task that finds this many writes them to a file itself
    # An update mines afresh if it seems to cost this many searches, unless its Phase 1 is a trifle.
    remine_ratio: float = 1.0
    trifling_cost: int = 2_000_000

    def floor(self, min_count: int) -> int:
        # Candidates that occur once are the bulk of any border.
        return min(min_count, max(2, int(min_count * self.floor_share)))

    def highest_ceiling(self, min_count: int) -> int:
        """That a sample may give. A higher one would soon call for a recount."""
        return min(min_count - 1, (self.floor(min_count) + min_count) // 2)
