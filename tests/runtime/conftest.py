import shutil

import pytest


@pytest.fixture
def project(empty_store, tmp_path):
    return shutil.copytree(empty_store, tmp_path / empty_store.name)
