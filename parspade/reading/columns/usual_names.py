"""The names by which the customer, time and item columns are known."""

import re
from functools import lru_cache

ROLES = ("customer", "time", "item")
# How far a name can be trusted: a usual one; a rarer one, or a usual one after a dot or before a suffix; one
# that ends like a usual one; and any other.
USUAL, RARER, LOOSE, UNKNOWN = range(4)

# Without case or punctuation, by rank.
_NAMES = {
    "customer": (
        "customer customerid customerno customernumber custid cid client clientid user userid uid visitor "
        "visitorid case caseid caseconceptname patient patientid session sessionid sequenceid seqid sid",
        "sequence account accountid member memberid subject subjectid student studentid person personid "
        "household householdid trace traceid distinctid userpseudoid username customername",
    ),
    "time": (
        "time timestamp timetimestamp datetime date ts eventtime eventtimestamp eventdate invoicedate "
        "orderdate ordertime purchasedate purchasetime transactiondate transactiontime visitdate",
        "t eid createdat occurredat day week step position starttime starttimestamp endtime "
        "completetimestamp",
    ),
    "item": (
        "item items itemid itemcode product products productid productcode sku stockcode activity "
        "activityname conceptname event eventname eventtype action page",
        "itemname productname article articleid basket url pageid code diagnosis symbol",
    ),
}
_RANKS = {role: [frozenset(names.split()) for names in ranks] for role, ranks in _NAMES.items()}
_ID_SUFFIXES = ["id", "no", "nr", "num", "number", "key", "code", "name", "uuid", "guid", "ref", "identifier"]
_SUFFIXES = {
    "customer": _ID_SUFFIXES,
    "time": ["utc", "gmt", "local", "s", "ms", "us", "ns", "millis", "unix", "epoch", "iso"],
    "item": [*_ID_SUFFIXES, "type", "label", "title", "path"],
}
# With one of these words, a column holds a measure or a trait: response_time, birth_date, num_items.
_MEASURES = (
    "n num number count total avg mean max min is has per new first last previous prev next birth of "
    "response load elapsed dwell wait waiting processing service lead run cycle idle watch reaction"
)
_AMOUNTS = "quantity qty amount price cost value count total duration rating score age size weight"
_CLOCK_WORDS = "time timeframe timestamp elapsed offset clock hour minute second seconds ms millis"
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[^\W_]+")


@lru_cache(4096)
def key_of(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.casefold())


def _words(name: str) -> list[str]:
    return [word.casefold() for word in _WORD.findall(name[:200])]


@lru_cache(4096)
def rank_of(name: str, role: str) -> int:
    key, (usual, rarer) = key_of(name), _RANKS[role]
    if key in usual:
        return USUAL
    if key in rarer or key_of(name.rpartition(".")[2]) in usual | rarer:
        return RARER
    words = _words(name)
    if len(words) > 5 or any(key in names for ranks in _RANKS.values() for names in ranks):
        return UNKNOWN
    for start in range(len(words)):
        tail = "".join(words[start:])
        stems = {tail, *(tail.removesuffix(suffix) for suffix in _SUFFIXES[role])}
        if stems & usual or (not start and any(len(stem) > 4 for stem in stems & rarer)):
            return LOOSE if start else RARER
        if words[start] in _MEASURES.split():
            break
    return UNKNOWN


def names_an_amount(name: str) -> bool:
    return not set(_words(name)).isdisjoint(_AMOUNTS.split())


def names_an_id(name: str) -> bool:
    return key_of(name).endswith("id")


def names_an_end(name: str) -> bool:
    return key_of(name).startswith(("end", "complete"))


def names_a_clock(name: str) -> bool:
    """As `hour` and `elapsed_ms` do, and `response_time` doesn't."""
    words = set(_words(name))
    others = {*_MEASURES.split(), *_AMOUNTS.split()} - {"elapsed", "of"}
    return words.isdisjoint(others) and not words.isdisjoint(_CLOCK_WORDS.split())


def stem_of(name: str) -> tuple[str, ...] | None:
    """What is around the number in a name."""
    return found.groups() if (found := re.fullmatch(r"(\D*)\d+(\D*)", name)) else None
