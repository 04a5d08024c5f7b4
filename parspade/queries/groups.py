"""The groups of a hierarchical query, from `--group` and `--taxonomy`."""

from collections.abc import Mapping
from typing import Any

from parspade.errors import ParspadeError, UsageError
from parspade.model.arrays import texts_of
from parspade.model.notation import parse_pattern
from parspade.queries.patterns.vocabulary import UNKNOWN, Vocabulary
from parspade.queries.query_options import item_labels
from parspade.queries.view import Groups, View


def group_labels(
    items: Vocabulary, group: Mapping[Any, Any] | tuple[str, ...], taxonomy: Any
) -> dict[str, list[str]]:
    """{name: labels of its members}. A name that is given twice gets the members of both."""
    pairs = group.items() if isinstance(group, Mapping) else map(_parse_group, group)
    groups: dict[str, list[str]] = {}
    for typed, members in pairs:
        (name,), labels = item_labels([typed]), item_labels(members)
        if not name or not labels:
            raise UsageError("A group needs a name and at least one item, as in snacks=chips,cookies.")
        groups.setdefault(name, []).extend(labels)
    if taxonomy is not None:
        from parspade.reading.side_files import two_columns

        _, left, right, may_have_header = two_columns(taxonomy, "taxonomy", "item", "group")
        rows = [pair for pair in zip(left.to_pylist(), right.to_pylist(), strict=True) if all(pair)]
        if may_have_header and rows and items.number(rows[0][0]) == UNKNOWN:
            del rows[0]
        for label, name in rows:
            groups.setdefault(name, []).append(label)
    return groups


def resolve_groups(view: View, labels: dict[str, list[str]]) -> Groups:
    """Number the members. Those that the data lacks are left out, with a notice."""
    members = [(name, label) for name in labels for label in labels[name]]
    numbers = view.vocabulary.numbers(texts_of([label for _, label in members]))
    found: dict[str, set[int]] = {}
    absent = []
    for (name, label), number in zip(members, numbers.tolist(), strict=True):
        if view.occurs[number]:
            found.setdefault(name, set()).add(number)
        else:
            absent.append(label)
    view.explain_absent(absent, "groups")
    if not found:
        raise ParspadeError(
            "The data has none of the groups' items. Write --group as NAME=ITEM,ITEM, "
            "and a taxonomy with the item first and its group second."
        )
    for name, number in zip(found, view.vocabulary.numbers(texts_of(list(found))).tolist(), strict=True):
        if view.occurs[number] and number not in found[name]:
            raise UsageError(f"The group {name!r} is named like an item outside it. Give it another name.")
    return {name: sorted(items) for name, items in found.items()}


def _parse_group(text: str) -> tuple[str, list[str]]:
    name, _, members = text.partition("=")
    events = parse_pattern(members.strip().removesuffix(",")) if members.strip() else []
    if len(events) != 1:
        raise UsageError(
            f"--group {text!r} should look like snacks=chips,cookies. "
            "Put an item with a comma or an arrow in double quotes."
        )
    return name, events[0]
