"""Checks the options of `kedro run` that choose what runs. Kedro's own checks end in a traceback."""

import importlib
import pkgutil
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from kedro.pipeline import Pipeline

from alzmodels import pipelines
from alzmodels.errors import InputError, suggest

_FILTERS = {
    "tags": "tag",
    "node_names": "node",
    "from_nodes": "node",
    "to_nodes": "node",
    "from_inputs": "dataset",
    "to_outputs": "dataset",
}


def check_selection(options: Mapping[str, Any]) -> None:
    """Refuse a name that is not in the chosen pipelines, and options that together leave no node."""
    if options["pipeline"] and options["pipelines"]:
        raise InputError("Give --pipelines alone, without --pipeline.")
    analyses = [module.name for module in pkgutil.iter_modules(pipelines.__path__) if module.ispkg]
    chosen = [name for name in (*options["pipelines"], options["pipeline"]) if name and name != "__default__"]
    _check_names(chosen, analyses, "pipeline")
    filters = {option: options[option] for option in _FILTERS if options[option]}
    if not filters:
        return
    graph = Pipeline(
        importlib.import_module(f"{pipelines.__name__}.{name}").create_pipeline()
        for name in set(chosen or analyses)
    )
    known = {
        "tag": {tag for node in graph.nodes for tag in node.tags},
        "node": {node.name for node in graph.nodes},
        "dataset": graph.datasets(),
    }
    for option, names in filters.items():
        kind = _FILTERS[option]
        _check_names(names, known[kind], kind, f" in {' or '.join(chosen)}" if chosen else "")
    try:
        graph.filter(**filters)
    except ValueError:
        raise InputError("These options together leave no node to run. Give fewer of them.") from None


def _check_names(names: Iterable[str], known: Collection[str], kind: str, place: str = "") -> None:
    for name in names:
        if name not in known:
            raise InputError(f"There is no {kind} '{name}'{place}. {suggest(name, sorted(known))}")
