"""Reads settings as they were typed. Every value stays text, for its setting's own type to parse.

YAML's own guesses would turn ``010`` into 8, ``2027_01_02`` into 20270102 and ``no`` into false.
"""

import re
from collections.abc import Iterable
from contextlib import suppress
from functools import reduce
from typing import Any, ClassVar

import yaml
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from alzmodels.configuration.model import RunSettings, takes_text
from alzmodels.errors import InputError

_NULLS = ("null", "Null", "NULL", "~")
_KEPT_GUESSES = ("tag:yaml.org,2002:null", "tag:yaml.org,2002:merge")
# ${meg_dcm.seed}, ${.seed} and ${globals:root} refer to something. Any other ${ is text.
_NO_REFERENCE = re.compile(rf"(\\*)\$\{{(?!(?:{'|'.join(RunSettings.model_fields)})[.}}]|\.|[\w.]+:)")


class _TextLoader(yaml.SafeLoader):
    yaml_implicit_resolvers: ClassVar = {  # type: ignore[misc]
        first: [(tag, pattern) for tag, pattern in guesses if tag in _KEPT_GUESSES]
        for first, guesses in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        mapping = super().compose_mapping_node(anchor)
        seen = []
        for key, value in mapping.value:
            if key.value in seen:
                raise yaml.MarkedYAMLError(problem=f"'{key.value}' is set twice", problem_mark=key.start_mark)
            seen.append(key.value)
            _refuse_cut_text(value)
        return mapping


def _refuse_cut_text(node: yaml.Node) -> None:
    """YAML takes the end of ``runs/a #2`` for a comment."""
    is_bare_text = isinstance(node, yaml.ScalarNode) and node.style is None and node.tag.endswith(":str")
    if not is_bare_text or re.fullmatch(r"[-+.\d]+|true|false|yes|no", node.value):
        return
    end: Any = node.end_mark
    if re.match(r"[ \t]+#\d", end.buffer[end.pointer :]):
        problem = "the # could be part of the value. Put the value in quotes, or a space after a comment's #"
        raise yaml.MarkedYAMLError(problem=problem, problem_mark=end)


def read_yaml(content: bytes, name: str, *, as_text: bool = True) -> dict[str, Any]:
    """Return the mapping in the file called ``name``."""
    try:
        values = yaml.load(content, _TextLoader if as_text else yaml.SafeLoader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}," if error.problem_mark else ""
        raise InputError(f"{name}{line} cannot be read: {error.problem}.") from None
    except yaml.YAMLError:
        raise InputError(f"{name} cannot be read. Save it as plain text, in UTF-8.") from None
    if not isinstance(values, dict | None):
        found = "a list" if isinstance(values, list) else "plain text"
        raise InputError(
            f"{name} holds {found}. Write each setting as `name: value`, with no dash before it."
        )
    return values or {}


def read_params(arguments: Iterable[str]) -> dict[str, Any]:
    """Return the settings of every ``--params``, nested."""
    settings: dict[str, Any] = {}
    for item in (item for argument in arguments for item in argument.split(",") if item.strip()):
        name, _, text = (part.strip() for part in item.partition("="))
        if not (name and text):
            raise InputError(
                f"'{item.strip()}' is not key=value. A value with a comma belongs in conf/local."
            )
        location = name.split(".")
        nested = reduce(lambda inner, key: {key: inner}, reversed(location), _read_value(text, location))
        settings = merge(settings, nested)
    return settings


def _read_value(text: str, location: list[str]) -> Any:
    if text in _NULLS:
        return None
    ends = text[0] + text[-1]
    if ends in ("''", '""') or (ends in ("[]", "{}") and not takes_text(location)):
        with suppress(yaml.YAMLError):
            return yaml.load(text, _TextLoader)
    return text


def merge(lower: Any, upper: Any) -> Any:
    """Return ``upper``, with what it leaves out filled in from ``lower`` at every depth."""
    if not (isinstance(lower, dict) and isinstance(upper, dict)):
        return upper
    return lower | {key: merge(lower.get(key), value) for key, value in upper.items()}


def resolve_references(values: dict[str, Any]) -> Any:
    """Fill in references to other settings, and to Kedro's resolvers."""
    try:
        return OmegaConf.to_container(OmegaConf.create(_escape(values)), resolve=True)
    except OmegaConfBaseException as error:
        raise InputError(f"Setting '{error.full_key}' cannot be read: {str(error).splitlines()[0]}") from None


def _escape(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _escape(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [_escape(inner) for inner in value]
    return _NO_REFERENCE.sub(r"\1\1\\${", value) if isinstance(value, str) else value
