"""An analysis is a list of steps. Kedro and the library both follow that one list."""

import atexit
import inspect
import shutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

from alzmodels.parallel import Mapper


@dataclass(frozen=True)
class Step:
    """What Kedro calls a node, declared in the same way but without importing Kedro.

    Attributes
    ----------
    func
        Takes each input under its own name, and ``mapper`` if it has work to spread. It may return None.
        It imports its science when it runs, so that the graph is quick to build.
    inputs, outputs
        Catalog entries, without the pipeline's prefix. ``settings`` is the analysis's settings.
    needs
        An input that some runs lack. Where that is None, the step is skipped and its outputs are None.
    when
        Any other reason to skip it: given the inputs by name, it says whether the step has work to do.
    tags
        A ``check`` reads or checks input, and runs before any analysis starts its long work.
    """

    func: Callable[..., Any]
    _: KW_ONLY
    inputs: list[str]
    outputs: str | list[str]
    needs: str | None = None
    when: Callable[[Mapping[str, Any]], object] | None = None
    tags: str | None = None

    @property
    def output_names(self) -> list[str]:
        return [self.outputs] if isinstance(self.outputs, str) else self.outputs

    def is_due(self, available: Mapping[str, Any]) -> bool:
        if self.needs is not None and available[self.needs] is None:
            return False
        return self.when is None or bool(self.when(available))

    def run(self, available: Mapping[str, Any], mapper: Mapper) -> dict[str, Any]:
        """Return the outputs by name."""
        arguments = {name: available[name] for name in self.inputs}
        if not self.is_due(arguments):
            return dict.fromkeys(self.output_names)
        if "mapper" in inspect.signature(self.func).parameters:
            arguments["mapper"] = mapper
        made = self.func(**arguments)
        return dict(zip(self.output_names, [made] if isinstance(self.outputs, str) else made, strict=True))


def run_steps(steps: Sequence[Step], until: str, mapper: Mapper = map, **given: Any) -> dict[str, Any]:
    """Take the steps in order, up to the one that makes ``until``. Return everything by name."""
    for step in steps:
        if until not in given:
            given |= step.run(given, mapper)
    return given


def scratch_folder() -> Path:
    """Return a private folder that lasts until Python exits, as a later report fingerprints its files."""
    folder = Path(mkdtemp(prefix="alzmodels-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder
