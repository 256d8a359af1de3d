"""Has the workers start and import their libraries while the run's own process checks input or draws."""

import inspect

from kedro.pipeline import Pipeline
from kedro.pipeline.node import Node

from alzmodels.options import StudyOptions
from alzmodels.runtime.cluster import Cluster
from alzmodels.runtime.runner import analysis_of
from alzmodels.suffixes import MANIFEST_SUFFIXES, table_suffix

SLOW_IMPORTS = {
    "adni_sde": ["alzmodels.studies.adni_sde.study"],
    "braak_ml": ["alzmodels.studies.braak_ml.study", "alzmodels.braak.learning.network_program"],
    "meg_dcm": ["alzmodels.studies.meg_dcm.study"],
}
"""What each analysis's tasks would import anyway. Only our own modules, as they set their libraries up."""


class WarmUp:
    """Follows which nodes have yet to spread their work, and stops the workers after the last."""

    def __init__(self, cluster: Cluster, pipeline: Pipeline, settings: dict[str, StudyOptions]) -> None:
        self._cluster = cluster
        self._waiting = {
            node for node in pipeline.nodes if "mapper" in inspect.signature(node.func).parameters
        }
        self._cold = {name for name in settings if _has_long_work(name, settings[name])}
        self._look_ahead()

    def after(self, node: Node) -> None:
        self._waiting.discard(node)
        self._look_ahead()

    def _look_ahead(self) -> None:
        if not self._waiting:
            self._cluster.stop_workers()
        elif (upcoming := min(analysis_of(node.name) for node in self._waiting)) in self._cold:
            self._cold.remove(upcoming)
            self._cluster.import_ahead(SLOW_IMPORTS[upcoming])


def _has_long_work(analysis: str, settings: StudyOptions) -> bool:
    """Applying a saved model, or fitting one recording, may need no worker at all."""
    if analysis == "meg_dcm" and settings.data:
        return table_suffix(settings.data) in MANIFEST_SUFFIXES
    return getattr(settings, "model", None) is None
