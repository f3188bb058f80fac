"""The difference between two JSON values. It knows no field by name, so new ones need no code here."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal, NamedTuple


class Change(NamedTuple):
    action: Literal["set", "remove", "order"]
    path: tuple[str, ...]
    """The keys that lead to the value."""
    value: Any = None
    """For "order", the keys of the object at the path."""


def difference(start: Any, end: Any, path: tuple[str, ...] = ()) -> Iterator[Change]:
    """The changes that lead from `start` to `end`. Objects are compared key by key, and all else whole."""
    # Equal objects may differ in the order of their keys, which matters for the root's fields.
    if start == end and not (len(path) < 2 and isinstance(start, dict)):
        return
    if not (isinstance(start, dict) and isinstance(end, dict)):
        yield Change("set", path, end)
        return
    kept, added = [key for key in start if key in end], [key for key in end if key not in start]
    yield from (Change("remove", (*path, key)) for key in start if key not in end)
    yield from (Change("set", (*path, key), end[key]) for key in added)
    for key in kept:
        yield from difference(start[key], end[key], (*path, key))
    if kept + added != list(end):
        yield Change("order", path, list(end))


def apply(changes: Iterable[Change], root: dict[str, Any]) -> None:
    """Make the changes in place."""
    for action, (*above, key), value in changes:
        parent = root
        for name in above:
            parent = parent[name]
        if action == "set":
            parent[key] = value
        elif action == "remove":
            parent.pop(key, None)
        else:
            parent[key] = {name: parent[key][name] for name in (*value, *parent[key]) if name in parent[key]}


def chained(first: Sequence[Change], then: Sequence[Change]) -> list[Change]:
    """Both lists in turn, without the changes of the first that the second overwrites."""
    replaced = {change.path for change in then if change.action != "order"}

    def survives(path: tuple[str, ...]) -> bool:
        return not any(path[: length + 1] in replaced for length in range(len(path)))

    return [*(change for change in first if survives(change.path)), *then]


def strings(value: Any) -> Iterator[str]:
    """Every string in a JSON value, keys aside."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from strings(part)
