import shutil

import pytest

from alzmodels.runtime.tracking import open_local_store


@pytest.fixture(scope="session")
def empty_store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("store")
    open_local_store(folder)
    return folder


@pytest.fixture
def project(empty_store, tmp_path):
    return shutil.copytree(empty_store, tmp_path / "project")
