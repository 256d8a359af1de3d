"""Builds a pipeline from a list of steps, naming every node and dataset after it."""

from collections.abc import Callable
from typing import Any, NamedTuple

from kedro.pipeline import Node, Pipeline


class Step(NamedTuple):
    """A node. Catalog entries are separated by spaces and lack the prefix; ``settings`` is the settings.

    A ``check`` reads or checks input, and runs before any analysis starts its long work.
    """

    function: Callable[..., Any]
    inputs: str
    outputs: str
    check: bool = False


def wire(pipeline: str, *steps: Step) -> Pipeline:
    def entries(names: str) -> list[str]:
        return [
            f"params:{pipeline}" if name == "settings" else f"{pipeline}.{name}" for name in names.split()
        ]

    def node(step: Step) -> Node:
        outputs = entries(step.outputs)
        return Node(
            step.function,
            entries(step.inputs),
            outputs if len(outputs) > 1 else outputs[0],
            name=f"{pipeline}.{step.function.__name__}",
            tags="check" if step.check else None,
        )

    return Pipeline(map(node, steps))
