"""Fields inside objects and lists, as columns with dotted names.

A field of the objects in a list is a column of lists.
"""

from collections.abc import Iterable, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from parspade.reading.columns import cells

Route = tuple[Any, ...]  # the keys that lead to a field

_DEEPEST = 16


def dotted(routes: Iterable[Route]) -> list[str]:
    return [".".join(map(str, route)) for route in routes]


def inner_places(routes: Sequence[Route]) -> set[int]:
    return {at for at, route in enumerate(routes) if len(route) > 1}


def routes_of_type(kind: pa.DataType, route: Route = (), named: Sequence[str] = ()) -> list[Route]:
    """A map's keys aren't in its type, so it has those that are among the dotted names in `named`."""
    while cells.is_list(kind):
        kind = kind.value_type
    if pa.types.is_map(kind):
        stem = dotted([route])[0] + "."
        return [route, *((*route, name.removeprefix(stem)) for name in named if name.startswith(stem))]
    if not pa.types.is_struct(kind) or not kind.num_fields:
        return [route]
    return [each for field in kind for each in routes_of_type(field.type, (*route, field.name), named)]


def picked(column: pa.Array | pa.ChunkedArray, route: Route) -> pa.Array:
    if route and isinstance(column, pa.ChunkedArray):
        column = column.combine_chunks()
    if not route:
        return column
    if cells.is_list(column.type):
        return cells.lists_of(cells.lengths(column), picked(column.flatten(), route))
    if pa.types.is_map(column.type):
        return picked(
            pc.map_lookup(column, cells.from_texts(route[:1]).cast(column.type.key_type)[0], "last"),
            route[1:],
        )
    return picked(pc.struct_field(column, [route[0]]), route[1:])


def routes_of_values(values: Iterable[Any]) -> list[Route]:
    """Like `routes_of_type`, for Python's dicts and lists."""
    found: dict[Route, bool] = {}  # whether a value was seen there

    def visit(value: Any, route: Route, depth: int) -> None:
        if isinstance(value, dict) and depth < _DEEPEST:
            for key, each in value.items():
                found.setdefault((*route, key), False)
                visit(each, (*route, key), depth + 1)
        elif isinstance(value, cells.COLLECTIONS) and depth < _DEEPEST:
            for each in value:
                visit(each, route, depth + 1)
        elif value is not None:
            found[route] = True

    for value in values:
        visit(value, (), 0)
    parents = {route[:-1] for route in found}
    return [route for route, seen in found.items() if route and (seen or route not in parents)]


def plucked(value: Any, route: Route) -> Any:
    """Like `picked`, for one of Python's dicts or lists."""
    if not route:
        return value
    if isinstance(value, dict):
        return plucked(value.get(route[0]), route[1:])
    return [plucked(each, route) for each in value] if isinstance(value, cells.COLLECTIONS) else None
