import json
import os
import sys
import time
from pathlib import Path

import psutil
from runs.toys import TINY, Signs, flipped
from typer.testing import CliRunner

import regret
from regret._cli import app

TOYS = Path(__file__).with_name("toys.py")
FLAGS = [f"--{name.replace('_', '-')}={value}" for name, value in TINY.items()]
DECOMPOSE = ["decompose", f"--train={TOYS}:Signs", f"--test={TOYS}:flipped", *FLAGS]
SAC = {
    "learner": "sac:envs=1,batch=4,warm_up=8,hidden=4,encoder_hidden=4,model_hidden=4",
    "network": None,
}
SHORT_PENDULUM = {"train": "Pendulum-v1", "train_arg": {"max_episode_steps": 7}, "worst": -200}


def decompose(out=None, train=Signs, test=flipped, **options):
    return regret.decompose(train, test, **{**TINY, "workers": 1, "out": out, **options})


def command(*arguments):
    """Run the command line in this process."""
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def last_run(out):
    return json.loads((out / "log.json").read_text())["runs"][-1]


def jobs_run(out, starting=""):
    """The jobs that the last command did not find finished."""
    return sorted(job["job"] for job in last_run(out)["jobs"] if job["job"].startswith(starting))


def numbers(result):
    return {key: result.to_dict()[key] for key in ("seeds", "summary", "curves", "verdict")}


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def python(*arguments, **options):
    """Start a process that runs the copy of regret under test."""
    env = os.environ | {"PYTHONPATH": str(Path(regret.__file__).parents[1])}
    return psutil.Popen([sys.executable, *map(str, arguments)], env=env, **options)


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not (found := condition()):
        assert time.monotonic() < deadline, "It never happened."
        time.sleep(0.05)
    return found


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
