from importlib.util import find_spec
from itertools import chain
from unittest.mock import Mock, call

import pytest
from kedro.pipeline import Node, Pipeline

from alzmodels.configuration import validate
from alzmodels.runtime.warm_up import SLOW_IMPORTS, WarmUp


def spreads(mapper):
    return mapper


def begin(analyses, **settings):
    nodes = [Node(spreads, "a", f"{name}.b", name=f"{name}.fit") for name in analyses]
    drawing = Node(abs, "a", "c", name="meg_dcm.draw")
    settings, cluster = validate(settings), Mock()
    warm_up = WarmUp(
        cluster, Pipeline([*nodes, drawing]), {name: getattr(settings, name) for name in analyses}
    )
    return warm_up, nodes, cluster


def test_workers_prepare_for_one_analysis_at_a_time_and_stop_after_the_last():
    warm_up, nodes, cluster = begin(["adni_sde", "braak_ml"])
    expected = [
        *(call.import_ahead(SLOW_IMPORTS[name]) for name in ("adni_sde", "braak_ml")),
        call.stop_workers(),
    ]
    for done, node in enumerate(nodes, start=1):
        assert cluster.mock_calls == expected[:done]
        warm_up.after(node)
    assert cluster.mock_calls == expected


@pytest.mark.parametrize(
    ("analysis", "settings"),
    [("meg_dcm", {"data": "a-ave.fif"}), ("braak_ml", {"data": "a.csv", "model": "m"})],
)
def test_a_short_job_starts_no_worker_ahead(analysis, settings):
    assert not begin([analysis], **{analysis: settings})[2].mock_calls


def test_the_named_modules_exist_and_are_our_own():
    for module in chain(*SLOW_IMPORTS.values()):
        assert module.startswith("alzmodels.") and find_spec(module)
