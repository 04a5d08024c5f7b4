"""The names by which the customer, time and item columns are known."""

import re

ROLES = ("customer", "time", "item")
SURE, UNKNOWN = 0, 4

# Without case or punctuation. The second group of a role counts only if no column is in the first.
_USUAL_NAMES = {
    "customer": (
        "customer customerid customerno customernumber custid cid client clientid user userid uid visitor "
        "visitorid case caseid caseconceptname patient patientid session sessionid sequenceid seqid sid",
        "sequence account accountid member memberid subject subjectid student studentid person personid "
        "household householdid trace traceid distinctid userpseudoid username customername",
    ),
    "time": (
        "time timestamp timetimestamp datetime date ts eventtime eventtimestamp eventdate invoicedate "
        "orderdate ordertime purchasedate purchasetime transactiondate transactiontime visitdate starttime "
        "endtime starttimestamp completetimestamp",
        "t eid createdat occurredat day week step position",
    ),
    "item": (
        "item items itemid itemcode product products productid productcode sku stockcode activity "
        "activityname conceptname event eventname eventtype action page",
        "itemname productname article articleid basket url pageid code diagnosis symbol",
    ),
}
_OTHER_UNITS = ("session", "sid", "seq", "case", "trace", "account", "household")  # not a person
_TIERS = {role: [frozenset(names.split()) for names in tiers] for role, tiers in _USUAL_NAMES.items()}
_ID_SUFFIXES = "id no nr num number key code name uuid guid ref identifier "
_SUFFIXES = {
    "customer": _ID_SUFFIXES.split(),
    "time": ["utc", "gmt", "local", "s", "ms", "us", "ns", "millis", "unix", "epoch", "iso"],
    "item": (_ID_SUFFIXES + "type label title path").split(),
}
# After these, a usual name is a measure or a trait: response_time, birth_date, num_items.
_OTHER_MEANINGS = (
    "n num number count total avg mean max min is has per new first last previous prev next birth of "
    "response load elapsed dwell wait waiting processing service lead run cycle idle watch reaction"
)
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[^\W_]+")


def key_of(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.casefold())


def rank_of(name: str, role: str) -> int:
    """From SURE to UNKNOWN: a usual name, a rarer one, either after a dot, or one with a prefix or suffix."""
    key, (usual, rarer) = key_of(name), _TIERS[role]
    if key in usual or key in rarer:
        return SURE if key in usual else 1
    if key_of(name.rpartition(".")[2]) in usual | rarer:
        return 2
    words = [word.casefold() for word in _WORD.findall(name)]
    if len(words) > 5 or any(key in tier for tiers in _TIERS.values() for tier in tiers):
        return UNKNOWN
    for start in range(len(words)):
        tail = "".join(words[start:])
        stems = {tail, *(tail.removesuffix(suffix) for suffix in _SUFFIXES[role])}
        if stems & usual or (not start and any(len(stem) > 4 for stem in stems & rarer)):
            return 3
        if words[start] in _OTHER_MEANINGS.split():
            break
    return UNKNOWN


def is_renamed(old: str, new: str, spare: list[str]) -> bool:
    """Whether `new` can only be the customer column `old`, given the columns that have no role."""
    old, new = key_of(old), key_of(new)
    if not spare or old[:4] == new[:4]:
        return True
    units = [next((unit for unit in _OTHER_UNITS if unit in name), None) for name in (old, new)]
    return units[0] == units[1] and not any(key_of(name)[:3] == old[:3] for name in spare)
