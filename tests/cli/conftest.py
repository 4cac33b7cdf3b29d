import sys

import pytest
from typer.testing import CliRunner

from regret._cli import app


@pytest.fixture
def command(tmp_path, monkeypatch):
    """Runs `regret ...` in an empty working directory."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("COLUMNS", "200")
    before = set(sys.modules)
    yield lambda line: CliRunner().invoke(app, line, catch_exceptions=False)
    for name in set(sys.modules) - before:
        if str(tmp_path) in str(vars(sys.modules[name]).get("__file__")):
            del sys.modules[name]
