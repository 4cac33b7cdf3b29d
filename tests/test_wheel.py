"""What `pip install .` delivers."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
SOURCES = ("regret", "envs", "prefilters", "studies")


def test_the_wheel_holds_every_module_and_template(tmp_path):
    copy, left_out = tmp_path / "copy", shutil.ignore_patterns("__pycache__", "results")
    for folder in SOURCES:
        shutil.copytree(ROOT / folder, copy / folder, symlinks=True, ignore=left_out)
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, copy)
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path]
    subprocess.run(build, cwd=copy, check=True, capture_output=True)
    [wheel] = tmp_path.glob("*.whl")
    expected = {
        Path(folder, name).relative_to(copy).as_posix()
        for folder, _, names in os.walk(copy / "regret", followlinks=True)
        for name in names
        if "__pycache__" not in folder
    }
    assert {"regret/py.typed", "regret/envs/_pong.py"} <= expected
    assert expected - set(zipfile.ZipFile(wheel).namelist()) == set()
