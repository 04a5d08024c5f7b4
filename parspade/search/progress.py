"""How far a search is, and a common reason why one goes on and on."""

import logging
import time

import numpy as np

from parspade.model.layouts import NODE_FIELDS, SUPPORT
from parspade.search.merge import nodes_of
from parspade.search.plan import COST_EXPONENT, Plan
from parspade.search.worker import Job, Part
from parspade.store.idlists import Idlists

log = logging.getLogger(__name__)

_SAMPLED_NODES = 2000
_FAR_LONGER = 20  # times the median history


class Progress:
    """The parent classes that are done, each weighed by a power of its support.

    Where the number of patterns rises steeply as support falls, the commonest items' classes are nearly all
    of the work. So the power follows the patterns found so far.
    """

    def __init__(self, plan: Plan, job: Job, idlists: Idlists, long_seconds: float) -> None:
        self._plan, self._idlists, self._min_count = plan, idlists, job.rules["min_count"]
        self._finds_all = not (job.rules["closed"] or job.rules["gains"])
        self._roots = np.flatnonzero(plan.weights)
        self._weights, self._parts, self._sampled, self._log_sum = plan.weights[self._roots], 0, 0, 0.0
        self._is_long_from, self.done = time.monotonic() + long_seconds, 0.0

    def note(self, part: Part) -> None:
        """Call it once the plan has the part."""
        self._parts += 1
        if self._finds_all and self._parts.bit_count() == 1:
            self._reweigh(part)
        self.done = max(self.done, 1 - float((self._weights * self._plan.left[self._roots]).sum()))
        if time.monotonic() > self._is_long_from:
            self._is_long_from = np.inf
            self._warn_of_long_histories()

    def _reweigh(self, part: Part) -> None:
        supports = nodes_of(part.nodes)[SUPPORT :: NODE_FIELDS * (part.size // _SAMPLED_NODES + 1)]
        ratios = supports[supports >= self._min_count] / (self._min_count - 0.5)
        self._sampled += len(ratios)
        self._log_sum += float(np.log(ratios).sum())
        # If the patterns of support s or more fall as s ** -k, this is Hill's estimate of k, halved.
        power = max(self._sampled / max(self._log_sum, 1.0) / 2, COST_EXPONENT)
        weights = (self._plan.weights[self._roots] / self._plan.weights.max()) ** (power / COST_EXPONENT)
        self._weights = weights / weights.sum()

    def _warn_of_long_histories(self) -> None:
        blocks = zip(self._idlists.blocks, self._idlists.replaced, strict=True)
        sizes = [np.diff(block["rows"][::2])[~replaced] for block, replaced in blocks]
        median = int(np.median([np.median(some) for some in sizes if len(some)]))
        long = np.sort(np.concatenate([some[some >= _FAR_LONGER * median] for some in sizes]))
        if len(long) >= self._min_count:
            log.warning(
                "This search may take far longer than it seems. %s customers have at least %s rows each, "
                "where %s is usual, and so few are enough to make a pattern frequent. Long histories share "
                "vast numbers of patterns by chance. Raise --min-support, or leave out crawlers and test "
                "accounts with --where.",
                *(f"{number:,}" for number in (self._min_count, long[-self._min_count], median)),
            )
