"""A user can start a study by copying one of ours."""

import ast
import shutil
from pathlib import Path

import pytest
from runs.helpers import command
from runs.toys import TINY, Signs

import regret
from regret.exhibits import Table

STUDIES = Path(__file__).parents[2] / "studies"


def imported(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (each.name for each in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{each.name}" for each in node.names)


def test_studies_import_public_names_and_each_other():
    private = [
        (path.name, name)
        for path in STUDIES.glob("*.py")
        for name in imported(path)
        if name.startswith("regret.") and "._" in name and not name.startswith("regret.studies.")
    ]
    assert private == []


def test_a_copy_runs_outside_the_checkout(tmp_path):
    copy = shutil.copy(STUDIES / "width.py", tmp_path / "mine.py")
    copy.write_text(copy.read_text().replace("(1, 8, 64)", "(3,)"))
    tiny = "--preset quick --steps 64 --head-steps 64 --protocol paper --learner ppo:envs=2"
    outcome = command("study", copy, "--out", tmp_path / "run", *tiny.split())
    assert outcome.exit_code == 0, outcome.stderr
    assert "width 3" in (tmp_path / "run/widths.csv").read_text()
    assert (tmp_path / "run/width.pdf").exists()


def test_rows_and_tables_may_depend_on_the_preset(tmp_path):
    def declare(preset):
        def exhibits(results):
            return {"own": Table(["Preset", "Seeds"], [[preset, len(results.to_frame())]])}

        seeds = {"quick": 1, "standard": 2}[preset]
        return regret.Study(Signs, exhibits=exhibits, **TINY | {"seeds": seeds})

    study = regret.Study.by_preset(declare)
    for options, row in [({"preset": "quick"}, "quick,1"), ({}, "standard,2")]:
        study.run(out=tmp_path, workers=1, protocol="paper", **options)
        assert (tmp_path / "own.csv").read_text() == f"Preset,Seeds\n{row}\n"
    with pytest.raises(regret.InputError, match="must return a Study"):
        regret.Study.by_preset(str).run()
