"""Reading the ledger of format 2 as one of today's. The next commit writes it that way."""

from typing import Any

import numpy as np

from parspade.model.batch_record import NUMBERING_OPTIONS
from parspade.model.intent import REPEAT
from parspade.store.manifest import Manifest

_KEPT = (
    *("number", "name", "path", "applied", "rows", "size", "content", "conditions", "filters"),
    *("sequences", "inherited", "erased", "retracted"),
)
_DIGEST_DIGITS = 16


def ledger_of_format_2(
    notes: dict[str, Any], erasures: np.ndarray, manifest: Manifest
) -> tuple[dict[str, Any], np.ndarray]:
    """Its erasures become round 0, and all its batches count as older than they are."""
    records, inherited = notes["batches"], notes["inherited_digests"]
    numbered = [first for each in records for first, _ in each.get("sequences", ()) if first]
    has_numbers = inherited and not manifest.input_options.has_ids
    options = manifest.input_options.as_dict()
    numbering = {name: str(options[name]) for name in NUMBERING_OPTIONS if name in options}
    upgraded = {
        "salt": notes["salt"],
        "batches": [_record(each, numbering) for each in records],
        "former": [],
        "withdrawn": {mark[_DIGEST_DIGITS:]: 0 for each in records for mark in each.get("withdrawn", ())},
        "where": manifest.input_options.where + notes["private_where"],
        "latest": None,
        "inherited_digests": inherited,
        "inherited_numbers": min(numbered, default=manifest.last_number + 1) - 1 if has_numbers else 0,
        "has_packed_contents": True,
    }
    return upgraded, np.pad(erasures.reshape(-1, 4), ((0, 0), (0, 1))).ravel()


def _record(old: dict[str, Any], numbering: dict[str, str]) -> dict[str, Any]:
    """`marks` had the digests of all its contents and of their rows, each content before its rows."""
    record, marks = {name: old[name] for name in _KEPT if name in old}, old.get("marks", [])
    record["key"], record["file_key"] = old.get("keys", ("", ""))
    record["choices"] = old.get("choices", {}) | numbering
    if marks:
        content = record.setdefault("content", marks[0])
        record["earlier"] = [mark for mark in marks if mark != content]
        record["digest"] = marks[min(marks.index(content) + 1, len(marks) - 1)] if content in marks else ""
    return record | {"overlap": REPEAT if old.get("repeats") else "", "of_format_2": True}
