import compileall
import os
from pathlib import Path

import pytest
from hypothesis import settings

import alzmodels
from alzmodels.runtime.process import collect_garbage_seldom

# Tests run in a run's environment, which that import has set: one thread, and no telemetry.
collect_garbage_seldom()

# Property tests are seeded and quick, and never fail because the machine is busy.
settings.register_profile("project", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("project")


def pytest_configure(config):
    """Where PYTHONDONTWRITEBYTECODE is set, each of the tests' many processes would parse the source anew."""
    if not hasattr(config, "workerinput"):
        compileall.compile_dir(Path(alzmodels.__file__).parent, quiet=2)


@pytest.fixture(scope="session")
def shared_data():
    """Other people's data files, which cannot be part of the project."""
    beside_checkout = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("ALZMODELS_SHARED_DATA", beside_checkout))
    if not folder.is_dir():
        reason = "third-party data not found: name their folder in ALZMODELS_SHARED_DATA"
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
    return folder


@pytest.fixture(scope="session")
def empty_store(tmp_path_factory):
    """An oddly named folder with a new MLflow database, which takes seconds to make."""
    from alzmodels.runtime.tracking import open_local_store

    (folder := tmp_path_factory.mktemp("store") / "my%20study #2 é?{a}[b]@:%").mkdir()
    open_local_store(folder)
    assert list(folder.parent.iterdir()) == [folder]
    return folder


# The first compiles the kernels. The next few need none of those, so their worker does not wait for it.
_FIRST = (
    "end_to_end/test_whole_run.py",
    "braak/test_network.py",
    "studies/braak_ml/",
    "braak/",
    "end_to_end/",
    "test_examples.py",
    "studies/",
    "amyloid_calcium/",
    "dcm/",
    "runtime/",
)


def pytest_collection_modifyitems(items):
    """Start the longest files first, so that the cores finish together."""
    starts = [f"tests/{start}" for start in _FIRST]
    items.sort(key=lambda item: [*map(item.nodeid.startswith, starts), True].index(True))
