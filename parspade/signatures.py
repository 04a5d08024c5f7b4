"""The keywords that several public functions share, and the decorator that shows them in a signature.

A keyword's default is False for a bool and None for any other, unless `Annotated` gives one.
"""

import functools
import inspect
from collections.abc import Callable, Iterable, Mapping
from datetime import timedelta
from typing import Annotated, Any, Literal, ParamSpec, TypedDict, TypeVar, get_args, get_origin

from parspade.model.keywords import refuse_unknown
from parspade.model.settings import DEFAULT_MAX_PATTERNS
from parspade.model.wording import IS_SWITCH, naming_keywords
from parspade.runtime.caller import UNSET_JOBS
from parspade.runtime.run import Progress, StrPath

Items = str | int | Iterable[str | int] | None  # one or several
Share = str | float | None  # "5%" or 0.05; as a support, also a count
Span = str | float | timedelta | None  # "30m", or a number of the times' own units
GapUnit = Literal["time", "events"]
Overlap = Literal["follow", "repeat"] | None

Parameters = ParamSpec("Parameters")
Returned = TypeVar("Returned")


class RunKeywords(TypedDict, total=False):
    n_jobs: Annotated[int | None, UNSET_JOBS]
    max_patterns: Annotated[int, DEFAULT_MAX_PATTERNS]
    memory_limit: str | int | None
    scratch: StrPath | None
    scheduler: str | None
    scheduler_file: StrPath | None
    client: Any
    progress: Progress | None


class ReadKeywords(RunKeywords, total=False):
    customer: str | int | None
    time: str | int | None
    item: str | int | None
    item_name: str | int | None
    sequence: str | int | None
    weight: str | int | None
    no_customer: bool
    no_header: bool
    input_format: str | None
    encoding: str | None
    delimiter: str | None
    step_separator: str | None
    item_separator: str | None
    time_format: str | None
    time_bucket: Span
    time_zone: str | None
    ties: Literal["together", "ordered"] | None
    where: str | Iterable[str] | None
    ignore_item: Items
    na_customers: Literal["label", "missing"] | None
    na_items: Literal["label", "missing"] | None


class FilterKeywords(RunKeywords, total=False):
    min_support: Share
    closed: bool
    maximal: bool
    include: Items
    include_any: Items
    exclude: Items
    exclude_together: Items
    starts_with: Items
    ends_with: Items
    min_length: int | None
    max_length: int | None
    min_events: int | None
    no_repeats: bool


class PatternKeywords(FilterKeywords, total=False):
    since: StrPath | None
    group: Mapping[str, Items] | str | Iterable[str] | None
    taxonomy: Any  # a path or a frame


class QueryKeywords(PatternKeywords, total=False):
    top: int | None
    border: bool


class RuleKeywords(PatternKeywords, total=False):
    top: int | None
    kind: Annotated[Literal["next", "any"], "next"]
    min_confidence: Share
    min_lift: Share
    min_improvement: Share
    then: Items
    sort: Annotated[Literal["confidence", "lift", "support"], "confidence"]
    timing: bool


class ContrastKeywords(FilterKeywords, total=False):
    top: int | None
    cohorts: Any
    outcome: Items
    against: Any
    cut_at: Items
    alpha: Share
    any_length: bool
    all: bool


class LimitKeywords(RunKeywords, total=False):
    max_gap: Span
    max_window: Span
    gap_unit: GapUnit | None


class MatchKeywords(LimitKeywords, total=False):
    without: Items
    patterns: Any
    data: Any
    every: bool
    totals: bool
    timing: bool


class FunnelKeywords(LimitKeywords, total=False):
    without: Items
    cohorts: Any


class SummaryKeywords(LimitKeywords, total=False):
    top: Annotated[int, 20]
    every: bool
    all: bool


class LogSummaryKeywords(SummaryKeywords, ReadKeywords): ...


def public(function: Callable[Parameters, Returned]) -> Callable[Parameters, Returned]:
    """List the keywords of its `**options: Unpack[...]` for `help`, and name keywords in its messages."""
    signature, parameters = inspect.signature(function), {}
    for name, parameter in signature.parameters.items():
        if parameter.kind is parameter.VAR_KEYWORD:
            shared = get_args(parameter.annotation)[0].__annotations__
            # Those that say how to run matter least, and go last.
            for each in sorted(shared, key=RunKeywords.__annotations__.__contains__):
                parameters[each] = _keyword(each, shared[each])
        else:
            parameters[name] = parameter
    IS_SWITCH.update({name: each.default is False for name, each in parameters.items()})
    offered = [name for name in parameters if name != "self"]

    @functools.wraps(function)
    def call(*arguments: Parameters.args, **keywords: Parameters.kwargs) -> Returned:
        with naming_keywords([*arguments, *keywords.values()]):
            refuse_unknown(keywords, offered)
            return function(*arguments, **keywords)

    vars(call)["__signature__"] = signature.replace(parameters=list(parameters.values()))
    return call


def take(given: dict[str, Any], kind: Any, but: Any) -> dict[str, Any]:
    """Remove the keywords that `kind` has and `but` hasn't. Give their values, or else their defaults."""
    own = (_keyword(*each) for each in kind.__annotations__.items() if each[0] not in but.__annotations__)
    return {each.name: given.pop(each.name, each.default) for each in own}


def _keyword(name: str, kind: Any) -> inspect.Parameter:
    usual = kind, False if kind is bool else None
    kind, default = get_args(kind) if get_origin(kind) is Annotated else usual
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=kind)
