import shutil

import pytest

from alzmodels.runtime.tracking import open_local_store

ODD_NAME = "my%20study #2 é?{a}[b]@:%"


@pytest.fixture(scope="session")
def empty_store(tmp_path_factory):
    (folder := tmp_path_factory.mktemp("store") / ODD_NAME).mkdir()
    open_local_store(folder)
    assert list(folder.parent.iterdir()) == [folder]
    return folder


@pytest.fixture
def project(empty_store, tmp_path):
    return shutil.copytree(empty_store, tmp_path / ODD_NAME)
