"""Whole commands, from launch to exit, in one process each."""

import os
import tempfile
from functools import partial
from pathlib import Path

from measured import OURS, Comparison, in_turns, python

_CARTPOLE = "--train CartPole-v1 --test-shift noise"
_COMMANDS = {
    "CartPole": _CARTPOLE,
    "CartPole, --learner ppo": f"{_CARTPOLE} --learner ppo",
    "maze": "--train KeyDoorTrain --test KeyDoorTest",
}
# Every job begins by listening for incidents. That module imports no torch, so the command's own
# imports come in their real order.
_UNTIL_THE_FIRST_JOB = """
import os, regret._base.incidents, regret._cli
regret._base.incidents.listening = lambda *_: os._exit(0)
regret._cli.main()
"""


def _decompose(arguments: str, *more: str, program: tuple[str, str] = ("-m", "regret")) -> float:
    with tempfile.TemporaryDirectory() as out:
        line = *arguments.split(), *more, "--seeds=1", "--workers=1", f"--out={out}"
        return python(*program, "decompose", *line).seconds


def costs() -> dict[str, float]:
    """The defaults, with one seed."""
    return {f"{name}, s": _decompose(arguments) for name, arguments in _COMMANDS.items()}


def start_up() -> Comparison:
    """A split of the Zoo's CartPole agent, until all is checked and the first job begins."""
    if "RL_ZOO" not in os.environ:
        raise SystemExit("Set RL_ZOO to a copy of rl-trained-agents, for its PPO in CartPole.")
    agent = Path(os.environ["RL_ZOO"]).resolve() / "ppo/CartPole-v1_1/CartPole-v1.zip"
    ours = partial(_decompose, _CARTPOLE, f"--agent={agent}", program=("-c", _UNTIL_THE_FIRST_JOB))

    def import_torch() -> float:
        return python("-c", "import os, torch; os._exit(0)").seconds

    return Comparison(in_turns({OURS: ours, "torch": import_torch}, 5))
