"""What a query looks at: a store's own lattice, or the one mined for a set of groups."""

import logging
import shlex
from collections.abc import Iterable
from functools import cached_property

import numpy as np
import pyarrow.compute as pc

from parspade.errors import ParspadeError, UsageError
from parspade.model.settings import Threshold
from parspade.model.tree import Tree
from parspade.queries.patterns.filters import narrow
from parspade.queries.patterns.links import best_super_support
from parspade.queries.patterns.navigator import Navigator
from parspade.queries.patterns.vocabulary import UNKNOWN, Vocabulary
from parspade.queries.query_options import Filters
from parspade.runtime.allowance import Allowance
from parspade.store.snapshot import Snapshot

log = logging.getLogger(__name__)

Groups = dict[str, list[int]]  # name: members, as item numbers of the store's tree

_MOST_EXPLAINED = 5


class View:
    def __init__(
        self, snapshot: Snapshot, allowance: Allowance, tree: Tree | None = None, groups: Groups | None = None
    ) -> None:
        self.snapshot, self.allowance = snapshot, allowance
        self.customers = snapshot.manifest.customers
        self.counts_occurrences = snapshot.manifest.constraints.occurrences
        self.tree = snapshot.tree if tree is None else tree
        self.groups = groups or {}
        allowance.expect(snapshot.query_bytes)
        self.stored_items = Vocabulary(snapshot.tree.labels, snapshot.tree.targets, snapshot.item_names)
        self.vocabulary = self.stored_items
        if tree is not None:
            names = snapshot.item_names
            if names is not None:
                names = names.take(pc.index_in(tree.labels, value_set=snapshot.tree.labels))
            self.vocabulary = Vocabulary(tree.labels, tree.targets, names)
        self._last_maximal: tuple[int, np.ndarray] | None = None
        self.navigator = Navigator(
            self.tree, self.vocabulary, snapshot.manifest.constraints.max_gap is not None
        )

    def min_count(self, min_support: Threshold | None) -> int:
        self.snapshot.manifest.constraints.require_count(min_support)
        stored = self.snapshot.tree.min_count
        count = stored if min_support is None else min_support.min_count(self.customers)
        if count < stored:
            path = shlex.quote(str(self.snapshot.path)) if self.snapshot.has_idlists else "STORE"
            remedy = f"lower the store's threshold first: parspade update {path} --min-support {min_support}"
            raise ParspadeError(
                f"The lattice holds the patterns of support {stored} and up. For support {count}, "
                + (remedy if self.snapshot.path else f"mine again with min_support='{min_support}'.")
            )
        return count

    def require_customers(self, what: str, instead: str) -> None:
        if self.counts_occurrences:
            raise UsageError(f"{what}, and a store mined with --occurrences doesn't count them. {instead}")

    def patterns(self, min_count: int | None = None) -> np.ndarray:
        """A new mask of the nodes that an unfiltered query returns."""
        chosen = self.tree.patterns(min_count)
        if self.groups:
            chosen &= self._with_group
        return chosen

    def choose(self, filters: Filters, older: Navigator | None) -> np.ndarray:
        min_count = self.min_count(filters.min_support)
        chosen = self.patterns(min_count)
        if filters.closed and not self.tree.closed:
            chosen &= self._best_super_support < self.tree.support
        if filters.maximal:
            chosen &= self._maximal(min_count)
        narrow(chosen, self.navigator, filters, older)
        return chosen

    def has(self, label: str) -> bool:
        return bool(self.occurs[self.stored_items.number(label)])

    def explain_items(self, labels: Iterable[str], min_count: int = 0) -> None:
        """Say which of the labels that a user gave can be in no pattern, and why."""
        for label in dict.fromkeys(labels):
            if label in self.groups:
                number = self.vocabulary.number(label)
                support = 0 if number == UNKNOWN else self.tree.support[number]
            else:
                number = self.stored_items.number(label)
                support = 0 if number == UNKNOWN else self.snapshot.tree.support[number]
                for name in (name for name, members in self.groups.items() if number in members):
                    log.warning("%r is in no pattern, as the group %r stands for it.", label, name)
            if support == 0:
                log.warning("The data has no item %r.%s", label, self._suggestion(label))
            elif support < min_count:
                log.warning("%r is not frequent: its support is %d, below %d.", label, support, min_count)

    def explain_absent(self, labels: list[str], owners: str) -> None:
        """Like `explain_items`, for labels that the data lacks, of which there may be thousands."""
        if len(labels) > _MOST_EXPLAINED:
            log.warning("The data lacks %d of the %s' items, such as %r.", len(labels), owners, labels[0])
        else:
            self.explain_items(labels)

    def explain_limits(self, filters: Filters, then: Iterable[str] = ()) -> None:
        """Say where a query asks for patterns that the store's constraints left unmined."""
        limits = self.snapshot.manifest.constraints
        if any(item < self.tree.first_root for item in self.vocabulary.known([*filters.ends_with, *then])):
            endings = " or ".join(map(repr, limits.ends_with))
            log.warning("The store was mined for patterns that end with %s, and lacks all others.", endings)
        for least, most, option in (
            (filters.min_length, limits.max_length, "--max-length"),
            (filters.min_events, limits.max_events, "--max-events"),
        ):
            if least and most and least > most:
                log.warning("The store was mined with %s %d, and lacks longer patterns.", option, most)

    def _maximal(self, min_count: int) -> np.ndarray:
        if not self.tree.closed:
            return self._best_super_support < min_count
        last = self._last_maximal
        if last is None or last[0] != min_count:
            from parspade.queries.patterns.containment import maximal_patterns

            last = self._last_maximal = min_count, maximal_patterns(self.navigator, min_count)
        return last[1]

    def _suggestion(self, label: str) -> str:
        import difflib

        items = self.stored_items
        labels = items.labels.to_pylist()
        names = labels if items.names is None else items.readable.labels.to_pylist()
        occurring = np.flatnonzero(self.occurs).tolist()
        spellings = {texts[item].casefold(): item for texts in (names, labels) for item in occurring}
        nearest = (spellings[text] for text in difflib.get_close_matches(label.casefold(), spellings))
        shown = [repr(labels[n]) + (f" ({names[n]!r})" if names[n] != labels[n] else "") for n in nearest]
        return f" Nearest: {', '.join(dict.fromkeys(shown))}." if shown else ""

    @cached_property
    def occurs(self) -> np.ndarray:
        """Whether the data has each stored item. A spare entry answers for UNKNOWN."""
        return np.append(self.snapshot.tree.support[: len(self.stored_items)] > 0, False)

    @cached_property
    def _with_group(self) -> np.ndarray:
        return self.navigator.containing(self.vocabulary.known(self.groups))

    @cached_property
    def _best_super_support(self) -> np.ndarray:
        return best_super_support(self.navigator)
