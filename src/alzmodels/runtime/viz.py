"""What Kedro-Viz is told about the last run. Its own hooks would store error messages and tracebacks."""

import json
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from kedro.pipeline.node import Node
from kedro_viz.constants import PIPELINE_EVENT_FULL_PATH, VIZ_METADATA_DIR
from kedro_viz.integrations.kedro.hooks_utils import generate_timestamp, hash_node

_LAST_OUTPUT_DIR = VIZ_METADATA_DIR / "output_dir.json"
_ENDINGS = {"FAILED": "The run failed. It printed the reason.", "KILLED": "The run was stopped."}


class RunEvents:
    """The names, durations and outcome of a run's steps, for the Workflow tab."""

    def __init__(self, project: Path, output_dir: Path) -> None:
        self._project, self._output_dir = project, output_dir
        self._events: list[dict[str, Any]] = [
            {"event": "before_pipeline_run", "timestamp": generate_timestamp()}
        ]
        self._node: Node | None = None
        self._node_started = 0.0

    def start_node(self, node: Node) -> None:
        self._node, self._node_started = node, time.perf_counter()

    def end_node(self, node: Node) -> None:
        seconds = time.perf_counter() - self._node_started
        self._events.append({"event": "after_node_run", "node_id": hash_node(node), "duration": seconds})
        for name in node.inputs:
            self._add_dataset("after_dataset_loaded", name)

    def saved(self, name: str) -> None:
        self._add_dataset("after_dataset_saved", name)

    def _add_dataset(self, event: str, name: str) -> None:
        self._events.append({"event": event, "dataset": name, "node_id": hash_node(name)})

    def write(self, status: str) -> None:
        ending = {"event": "after_pipeline_run", "timestamp": generate_timestamp()}
        if status in _ENDINGS:
            ending |= {"event": "on_pipeline_error", "error": _ENDINGS[status]}
            if self._node:
                self._events.append(ending | {"event": "on_node_error", "node_id": hash_node(self._node)})
        with suppress(OSError):  # the results do not depend on it
            (self._project / VIZ_METADATA_DIR).mkdir(exist_ok=True)
            (self._project / PIPELINE_EVENT_FULL_PATH).write_text(json.dumps([*self._events, ending]))
            (self._project / _LAST_OUTPUT_DIR).write_text(json.dumps(str(self._output_dir)))


def last_output_dir(project: Path) -> str | None:
    with suppress(OSError, ValueError):
        return json.loads((project / _LAST_OUTPUT_DIR).read_text())
    return None
