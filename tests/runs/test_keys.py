"""A training is reused only if everything that determines it is the same."""

import threading
import types

import pytest
import torch
from runs.helpers import decompose, jobs_run
from runs.toys import Signs
from torch import nn

import regret
from regret._runs.inputs.fingerprint import fingerprint
from regret._runs.ownership import is_users

SCRIPT = """
from runs.toys import Signs

GAIN = 1

class Paying(Signs):
    def step(self, action):
        shown, reward, *rest = super().step(action)
        return shown, reward * bonus(self.steps), *rest

def bonus(steps):
    return 1 if steps < 60 else 1.5

def scale(observations):
    return observations * GAIN

def unused():
    return 0
"""
ONE = {"test": None, "seeds": 1, "protocol": "paper", "steps": 128, "head_steps": 64, "episodes": 2}


@pytest.mark.parametrize(
    ("old", "new", "retrained"),
    [
        ("GAIN = 1", "# A comment.\nGAIN = 1", False),
        ("return 0", "return 1", False),
        ("1.5", "1.25", True),  # Later than the first look at the environment reaches.
        ("GAIN = 1", "GAIN = 2", True),
        ("observations * GAIN", "observations + GAIN", True),
    ],
)
def test_the_code_of_an_environment_and_a_prefilter_counts(old, new, retrained, tmp_path):
    script, out = tmp_path / "mine.py", tmp_path / "run"
    for source in (SCRIPT, SCRIPT.replace(old, new)):
        script.write_text(source)
        decompose(out, f"{script}:Paying", prefilter=f"{script}:scale", **ONE)
    assert len(jobs_run(out, "Train")) == 2 * retrained


def test_the_content_of_a_users_weights_counts(tmp_path):
    encoder, head = nn.Linear(2, 3), nn.Linear(3, 2)
    for change, trainings in ((0, 1), (0, 0), (1e-3, 1)):
        with torch.no_grad():
            encoder.weight[0, 0] += change
        decompose(tmp_path, agent=regret.Agent(encoder, head), **ONE)
        assert len(jobs_run(tmp_path, "Train")) == trainings


def test_what_cannot_be_keyed_is_never_reused(tmp_path):
    lock = threading.Lock()

    def make():
        with lock:
            return Signs()

    for _ in range(2):
        result = decompose(tmp_path, make, **ONE)
        assert len(jobs_run(tmp_path, "Train")) == 2
    assert any("never reused" in note for note in result.to_dict()["notes"])


def test_a_label_and_a_threshold_retrain_nothing(copied):
    decompose(copied, label="Mine", threshold=0.5)
    assert jobs_run(copied) == []


def test_another_optimum_repeats_only_the_searches_that_stop_at_it(copied):
    decompose(copied, optimal=6)
    assert jobs_run(copied, "Train the fresh")
    for kept in ("Train PPO", "Train the paper", "Evaluate", "Play"):
        assert jobs_run(copied, kept) == []


@pytest.mark.parametrize(
    ("first", "second", "same"),
    [
        ("def f(): return 1", "def f():\n 'Said.'\n return 1", True),
        ("def f():\n class C: 'One.'", "def f():\n\n class C: 'Other.'", True),
        ("def f(a):\n b = a\n return b", "def f(a):\n c = a\n return c", True),
        ("def f(): return 'one'", "def f(): return 'other'", False),
        ("def f(a, b): return a - b", "def f(b, a): return b - a", False),
        ("def f(): return dict(a=1)", "def f(): return dict(b=1)", False),
        ("f = (lambda n: lambda: n)(1)", "f = (lambda n: lambda: n)(2)", False),
        ("def f(): return f.n\nf.n = 1", "def f(): return f.n\nf.n = 2", False),
        ("n = 1\ndef f(): return globals()['n']", "n = 2\ndef f(): return globals()['n']", False),
    ],
)
def test_code_counts_by_what_it_does(first, second, same):
    def key(source):
        exec(source, space := {})
        return fingerprint(space["f"])

    assert (key(first) == key(second)) == same


def test_a_library_installed_from_a_checkout_is_not_read_as_users_code(tmp_path):
    def lying_in_a_checkout(name):
        module = types.ModuleType(name)
        module.__file__ = str(tmp_path / "source.py")
        return module

    assert not is_users(lying_in_a_checkout("gymnasium.spaces"))
    assert is_users(lying_in_a_checkout("my_envs.spaces"))
