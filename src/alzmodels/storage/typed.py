"""Rebuilds objects from a stored tree. The tree holds no class names, so type hints say what each part is.

A dataclass whose fields have changed since a release says how, in a static method
``migrate(stored: dict, version: int) -> dict``. It gets the plain tree of a result in an earlier format.
A field that such a result lacks takes its default, or else None.
"""

import dataclasses
import types
import typing
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import BaseModel

FORMAT_VERSION = 2

_MADE_FROM: dict[type, tuple[type, ...]] = {dict: (Mapping, BaseModel), list: (list, tuple), str: (str, Path)}
_hints_of = cache(typing.get_type_hints)


def rebuild(node: Any, hint: Any, version: int) -> Any:
    if hint is Any or node is None:
        return node
    if version == 1 and isinstance(node, list) and all(map(_is_single, _members(hint))):
        return rebuild(next(iter(node), None), hint, version)  # an optional result was a list of one or none
    hint = _choose(hint, node)
    if isinstance(node, dict):
        return _rebuild_mapping(node, hint, version)
    if isinstance(node, list):
        return _rebuild_sequence(node, hint, version)
    return Path(node) if hint is Path else node


def _rebuild_mapping(node: dict[str, Any], hint: Any, version: int) -> Any:
    if isinstance(hint, type) and dataclasses.is_dataclass(hint):
        if version < FORMAT_VERSION:
            node = _brought_up_to_date(node, hint, version)
        return hint(**{name: rebuild(item, _hints_of(hint)[name], version) for name, item in node.items()})
    if isinstance(hint, type) and issubclass(hint, BaseModel):
        return hint.model_validate(node)
    item_hint = typing.get_args(hint)[-1] if typing.get_args(hint) else Any
    return {key: rebuild(item, item_hint, version) for key, item in node.items()}


def _brought_up_to_date(node: dict[str, Any], kind: Any, version: int) -> dict[str, Any]:
    required = [
        field.name
        for field in dataclasses.fields(kind)
        if field.init and field.default is field.default_factory is dataclasses.MISSING
    ]
    return dict.fromkeys(required) | (kind.migrate(node, version) if hasattr(kind, "migrate") else node)


def _rebuild_sequence(node: list[Any], hint: Any, version: int) -> Any:
    if hasattr(hint, "_fields"):
        fields = zip(node, _hints_of(hint).values(), strict=False)
        return hint(*(rebuild(item, item_hint, version) for item, item_hint in fields))
    is_tuple, hints = (typing.get_origin(hint) or hint) is tuple, typing.get_args(hint) or (Any, ...)
    if not is_tuple or hints[-1] is Ellipsis:
        hints = hints[:1] * len(node)
    items = [rebuild(item, item_hint, version) for item, item_hint in zip(node, hints, strict=True)]
    return tuple(items) if is_tuple else items


def _is_single(hint: Any) -> bool:
    return dataclasses.is_dataclass(hint) or hint is pd.DataFrame


def _members(hint: Any) -> list[Any]:
    if typing.get_origin(hint) not in (typing.Union, types.UnionType):
        return [hint]
    return [member for member in typing.get_args(hint) if member is not type(None)]


def _choose(hint: Any, node: Any) -> Any:
    """Return the member of a union that ``node`` was made from."""

    def fits(member: Any) -> bool:
        kind = typing.get_origin(member) or member
        if dataclasses.is_dataclass(kind):
            return isinstance(node, dict) and set(node) <= {field.name for field in dataclasses.fields(kind)}
        made_from = _MADE_FROM.get(type(node), ())
        return kind is Sequence or (isinstance(kind, type) and issubclass(kind, made_from))

    members = _members(hint)
    return members[0] if len(members) == 1 else next(filter(fits, members), members[0])
