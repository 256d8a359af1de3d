"""An analysis's steps as a Kedro pipeline."""

from collections.abc import Iterable
from functools import wraps
from typing import Any

from kedro.pipeline import Node, Pipeline

from alzmodels.runtime.cluster import parallel_map
from alzmodels.runtime.datasets import ABSENT
from alzmodels.steps import Step


def as_pipeline(analysis: str, steps: Iterable[Step]) -> Pipeline:
    return Pipeline([_as_node(analysis, step) for step in steps])


def _as_node(analysis: str, step: Step) -> Node:
    @wraps(step.func)  # Kedro-Viz shows the step's own source
    def run(**loaded: Any) -> dict[str, Any]:
        inputs = {name: None if value is ABSENT else value for name, value in loaded.items()}
        made = step.run(inputs, parallel_map(step.func.__name__.replace("_", " ")))
        return {name: ABSENT if value is None else value for name, value in made.items()}

    return Node(
        run,
        inputs={
            name: f"params:{analysis}" if name == "settings" else f"{analysis}.{name}" for name in step.inputs
        },
        outputs={name: f"{analysis}.{name}" for name in step.output_names},
        name=f"{analysis}.{step.func.__name__}",
        tags=step.tags,
    )
