import shutil

import pytest
from runs.helpers import decompose

import regret


@pytest.fixture(scope="session")
def finished(tmp_path_factory):
    """The folder of an undisturbed serial run. Tests that change it take `copied`."""
    out = tmp_path_factory.mktemp("mes données") / "première course"
    decompose(out)
    return out


@pytest.fixture(scope="session")
def undisturbed(finished):
    return regret.load_result(finished)


@pytest.fixture
def copied(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "run")


@pytest.fixture
def faults(tmp_path, monkeypatch):
    """A file in this folder makes the toy game break; see `toys._break`."""
    (folder := tmp_path / "faults").mkdir()
    monkeypatch.setenv("TOY_FAULTS", str(folder))
    return folder


@pytest.fixture
def checkpoint_always(monkeypatch):
    monkeypatch.setattr("regret._runs.schedule.CHECKPOINT_SECONDS", 0)
