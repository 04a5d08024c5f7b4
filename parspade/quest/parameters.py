"""What describes a synthetic database and its increment. The defaults are those of the ISM paper."""

from dataclasses import dataclass
from numbers import Integral, Real

from parspade.errors import UsageError
from parspade.model.settings import Threshold

# The upper limits keep a customer, and the pools that customers are made from, within memory.
_COUNTS = {
    "customers": (1, 10**12),
    "seed": (0, 2**64 - 1),
    "items": (1, 10**7),
    "itemsets": (1, 10**6),
    "patterns": (1, 10**6),
}
_MEANS = {
    "events": (1, 100_000),
    "event_size": (1, 100),
    "itemset_size": (1, 50),
    "pattern_events": (1, 50),
    "correlation": (0, 1),
    "corruption": (0, 1),
}


@dataclass(frozen=True)
class Quest:
    """The parameters of Agrawal and Srikant's procedure. Sizes and levels are means."""

    customers: int
    events: float = 10
    seed: int = 0
    event_size: float = 2.5
    items: int = 1000
    itemsets: int = 25_000
    itemset_size: float = 1.25
    patterns: int = 5000
    pattern_events: float = 4
    correlation: float = 0.25
    corruption: float = 0.25

    def __post_init__(self) -> None:
        for limits, kind, noun in ((_COUNTS, Integral, "whole number"), (_MEANS, Real, "number")):
            for name, (least, most) in limits.items():
                value = getattr(self, name)
                if not (isinstance(value, kind) and least <= getattr(self, name) <= most):
                    option = name.replace("_", "-")
                    raise UsageError(f"--{option} must be a {noun} from {least} to {most:,}, not {value!r}.")


@dataclass(frozen=True)
class Split:
    """The share of customers that an increment touches, and the share of their events that it takes."""

    customers: float = 0.01
    events: float = 0.2

    @classmethod
    def parse(cls, customers: str | float | None = None, events: str | float | None = None) -> "Split":
        return cls(
            cls.customers if customers is None else _share(customers, "--increment-customers"),
            cls.events if events is None else _share(events, "--increment-events"),
        )


def _share(value: str | float, option: str) -> float:
    try:
        share = Threshold.parse(value).share
    except UsageError:
        share = None
    if share is None:
        raise UsageError(
            f"{option} must be a percentage above 0 and up to 100% (20%) or a fraction (0.2), not {value!r}."
        )
    return float(share)
