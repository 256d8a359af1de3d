"""An analysis's steps as a Kedro pipeline."""

import logging
from collections.abc import Iterable
from functools import wraps
from typing import Any

from kedro.pipeline import Node, Pipeline

from alzmodels.runtime.cluster import parallel_map
from alzmodels.runtime.datasets import ABSENT
from alzmodels.steps import Step

logger = logging.getLogger(__name__)


def as_pipeline(analysis: str, steps: Iterable[Step]) -> Pipeline:
    return Pipeline([_as_node(analysis, step) for step in steps])


def _as_node(analysis: str, step: Step) -> Node:
    title = step.func.__name__.replace("_", " ")

    @wraps(step.func)  # Kedro-Viz shows the step's own source
    def run(**loaded: Any) -> dict[str, Any]:
        inputs = {name: None if value is ABSENT else value for name, value in loaded.items()}
        if step.is_due(inputs):
            logger.info("%s: %s", analysis, title)
        made = step.run(inputs, parallel_map(title))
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
