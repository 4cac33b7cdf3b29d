"""Whatever a user edits between two commands, the second gives what a new folder would."""

import json
import os
import random
import sys
from pathlib import Path

import pytest
from runs.helpers import decompose, jobs_run

TASK = """
import importlib, json, os
from pathlib import Path
import settings
from runs.toys import Signs

GAIN = {gain}
# {comment}

class Task(Signs):
    '{docstring}'

    def __init__(self):
        super().__init__()
        self.rule = importlib.import_module("rule_" + "one")
        self.prize = json.loads(Path("prize" + ".json").read_text())
        Path("log.txt").write_text(os.urandom(8).hex())

    def step(self, action):
        '{docstring}'
        shown, reward, *rest = super().step(action)
        if self.steps > 40 or self.run_seed:  # Beyond the first look at the environment.
            import late
            extras = sum(float(file.read_text()) for file in Path("extras").iterdir())
            parts = self.prize, settings.SCALE, late.bonus(), self.rule.WEIGHT, GAIN
            reward += sum(parts) + extras + float(os.getenv("TASK_BONUS")) + {literal}
        return shown, reward, *rest
"""
FILES = {
    "task.py": TASK,
    "settings.py": "SCALE = {scale}\n",
    "late.py": "def bonus():\n    '{docstring}'\n    return {late}\n",
    "rule_one.py": "WEIGHT = {weight}  # {comment}\n",
    "prize.json": "{prize}",
    "extras/{extra}.txt": "{extra}",
    "notes.txt": "{notes}",
}
DECIDING = ["gain", "literal", "scale", "late", "weight", "prize", "extra", "variable", "steps"]
HARMLESS = ["comment", "docstring", "notes", "label", "threshold"]


def measure(state, out):
    """As a new process would."""
    for name, text in FILES.items():
        file, text = Path(name.format(**state)), text.format(**state)
        if not file.exists() or file.read_text() != text:
            file.write_text(text)
    os.environ["TASK_BONUS"] = str(state["variable"])
    forget_modules()
    options = {"label": f"L{state['label']}", "threshold": state["threshold"] / 100}
    options |= {"steps": 64 * state["steps"], "head_steps": 64, "episodes": 2, "optimal": 1000}
    decompose(Path(out), "task.py:Task", None, seeds=[1], protocol="paper", **options)
    return json.loads(Path(out, "result.json").read_text())


def forget_modules():
    for name, module in list(sys.modules.items()):
        if str(vars(module).get("__file__")).startswith(str(Path.cwd())):
            del sys.modules[name]


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("TASK_BONUS", "1")
    monkeypatch.setattr(sys, "dont_write_bytecode", True)  # Python's cache goes by whole seconds.
    Path("extras").mkdir()
    yield
    forget_modules()


@pytest.mark.usefixtures("project")
def test_after_random_edits_a_rerun_equals_a_run_in_a_new_folder():
    rng, state = random.Random(0), dict.fromkeys([*DECIDING, *HARMLESS], 1)
    last = measure(state, "run")
    for turn, edit in enumerate(rng.sample(DECIDING + HARMLESS, len(DECIDING + HARMLESS))):
        for name in (edit, *rng.sample(HARMLESS, rng.randrange(2))):
            state[name] += rng.randint(1, 2)
        before, last = last, measure(state, "run")
        assert last == measure(state, f"new-{turn}"), edit
        if edit in HARMLESS:
            assert jobs_run(Path("run")) == [], edit
        else:
            assert last["curves"] != before["curves"], edit
