"""Whole commands, from launch to exit, in one process each."""

import os
import statistics
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

import gymnasium as gym
import numpy as np
from measured import RELEASE, TODAY, Comparison, in_turns, python
from stable_baselines3 import PPO

# Every job begins by listening for incidents. That module imports no torch, so the command's own
# imports come in their real order.
_UNTIL_THE_FIRST_JOB = """
import os, regret._base.incidents, regret._cli
regret._base.incidents.listening = lambda *_: os._exit(0)
regret._cli.main()
"""


def decompose(tree: str, arguments: Sequence[str], out: str | None = None) -> float:
    with tempfile.TemporaryDirectory() as fresh:
        line = ["decompose", *arguments, "--workers=1", f"--out={out or fresh}"]
        return python(tree, "-m", "regret", *line).seconds


def beside_the_release(target: float, arguments: Sequence[str], seeds: Sequence[int]) -> Comparison:
    """The mean over first seeds, since the work depends on how soon a head succeeds."""
    trees = (TODAY, RELEASE)
    runs = {
        (tree, s): decompose(tree, [*arguments, f"--seed={s}"]) for s in seeds for tree in trees
    }
    seconds = {tree: statistics.fmean(runs[tree, seed] for seed in seeds) for tree in trees}
    ratios = {f"ratio from seed {seed}": runs[RELEASE, seed] / runs[TODAY, seed] for seed in seeds}
    return Comparison(target, seconds, ratios)


def _cartpole(seeds: int = 1) -> list[str]:
    if "RL_ZOO" not in os.environ:
        raise SystemExit("Set RL_ZOO to a copy of rl-trained-agents, for its PPO in CartPole.")
    agent = Path(os.environ["RL_ZOO"]).resolve() / "ppo/CartPole-v1_1/CartPole-v1.zip"
    return [f"--agent={agent}", "--train=CartPole-v1", "--test-shift=noise", f"--seeds={seeds}"]


class _Frames(gym.Env[np.ndarray, int]):
    observation_space = gym.spaces.Box(0, 255, (4, 84, 84), np.uint8)
    action_space = gym.spaces.Discrete(4)


def atari() -> Comparison:
    """An untrained NatureCNN, saved as the Zoo would. The paper's protocol keeps the work equal."""
    game = "BreakoutNoFrameskip-v4"
    with tempfile.TemporaryDirectory() as name:
        (settings := Path(name, game)).mkdir()
        PPO("CnnPolicy", _Frames(), n_steps=64, seed=0).save(Path(name, f"{game}.zip"))
        wrapper = "stable_baselines3.common.atari_wrappers.AtariWrapper"
        (settings / "config.yml").write_text(f"env_wrapper: [{wrapper}]\nframe_stack: 4\n")
        options = "--test-shift=noise --seeds=1 --preset=quick --protocol=paper --optimal=400"
        return beside_the_release(2, [f"--agent={name}", f"--train={game}", *options.split()], [0])


def cheetah() -> Comparison:
    return beside_the_release(
        2.5, ["--train=dmc/cheetah-run", "--test-shift=noise", "--seeds=1"], [0]
    )


def start_up() -> Comparison:
    """The CartPole command, until its agent is loaded, all is checked and the first job begins."""

    def until_the_first_job() -> float:
        with tempfile.TemporaryDirectory() as out:
            line = ["decompose", *_cartpole(), "--workers=1", f"--out={out}"]
            return python(TODAY, "-c", _UNTIL_THE_FIRST_JOB, *line).seconds

    def import_torch() -> float:
        return python(TODAY, "-c", "import os, torch; os._exit(0)").seconds

    return Comparison(0.67, in_turns({TODAY: until_the_first_job, "torch": import_torch}, 5))


COMPARISONS: dict[str, Callable[[], Comparison]] = {
    "cartpole-command": lambda: beside_the_release(4, _cartpole(), [0, 1, 2]),
    "cartpole-command-5": lambda: beside_the_release(6, _cartpole(5), [0]),
    "atari-command": atari,
    "cheetah-command": cheetah,
    "start-up": start_up,
}
