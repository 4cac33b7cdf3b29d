"""Agents of the RL Zoo under shifts where the half at fault is known.

The agents are not shipped. Set RL_ZOO to a checkout of github.com/DLR-RM/rl-trained-agents.
"""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import gymnasium as gym
import numpy as np

from regret import InputError, Result, Results, Study
from regret.exhibits import Cell, Exhibits, Table, number

_Env = gym.Env[object, object]

_GOOD = 0.1
_LEARNER_ONLY = "paper and fresh only"


class _Rewired(gym.ActionWrapper[object, object, object]):
    """A user's own wrapper, of which the searches can know nothing."""

    def action(self, action: object) -> object:
        if isinstance(self.action_space, gym.spaces.Discrete):
            return (np.asarray(action).item() + 1) % int(self.action_space.n)
        return -np.roll(np.asarray(action), 1)


class _Coupled(gym.ActionWrapper[object, object, object]):
    """Each motor takes its neighbour's command, and some of its own. No reordering undoes it."""

    def action(self, action: object) -> object:
        return 1.5 * np.roll(np.asarray(action), 1) + 0.5 * np.asarray(action)


@dataclass(frozen=True)
class _InTheZoo:
    """A path that is looked for only when it is opened, so that `--from` needs no agents."""

    folder: str

    def __fspath__(self) -> str:
        zoo = Path(os.environ.get("RL_ZOO", "rl-trained-agents")).expanduser()
        if not (zoo / self.folder).is_dir():
            raise InputError(
                f"{zoo} lacks {self.folder}. Clone github.com/DLR-RM/rl-trained-agents, and "
                "name that folder in the environment variable RL_ZOO."
            )
        return str(zoo / self.folder)


@dataclass(frozen=True)
class _Case:
    folder: str
    env: str
    optimal: float | None
    """The agent's own return in training. Without it, the reference is found too."""
    at_fault: str
    """`head` where some head earns that return again; `encoder` where the features are constant."""
    shift: str | Callable[[_Env], _Env]
    cut: str | None = None
    actions: str | None = None

    def options(self) -> dict[str, object]:
        where = {"agent": _InTheZoo(self.folder), "cut": self.cut, "train": self.env}
        return where | {"test_shift": self.shift, "optimal": self.optimal, "actions": self.actions}


_sampled = partial(_Case, actions="sample")  # As each `optimal` was measured.
_car = partial(_sampled, "ppo/MountainCar-v0_1", "MountainCar-v0", -116.0)
_lander = partial(_sampled, "ppo/LunarLander-v2_1", "LunarLander-v3", 150.1)
_walker = partial(_sampled, "ppo/BipedalWalker-v3_1", "BipedalWalker-v3", 262.1)
_cheetah = partial(_sampled, "sac/HalfCheetah-v3_1", "HalfCheetah-v4", 8904.1)
_PERMUTED, _NEGATED, _PAST_THE_CLIP = "permute:seed=0", "affine:scale=-1", "affine:offset=200"

_CASES = {
    "car, rewired": _car("head", _Rewired),
    "lander, rewired": _lander("head", _Rewired),
    "walker, rewired": _walker("head", _Rewired),
    "cheetah, rewired": _cheetah("head", _Rewired),
    "lander, permuted": _lander("head", _PERMUTED),
    "lander, permuted, early cut": _lander("head", _PERMUTED, "policy_net.1"),
    "cheetah, negated, early cut": _cheetah("head", _NEGATED, "latent_pi.1"),
    "cheetah, permuted, early cut": _cheetah("head", _PERMUTED, "latent_pi.1"),
    "car, offset": _car("encoder", _PAST_THE_CLIP),
    "walker, offset": _walker("encoder", _PAST_THE_CLIP),
    # Other algorithms and shifts, most with no --optimal.
    "cheetah, coupled": _cheetah("head", _Coupled),
    "DQN pole, rewired": _Case("dqn/CartPole-v1_1", "CartPole-v1", None, "head", _Rewired),
    "QR-DQN pole, permuted": _Case("qrdqn/CartPole-v1_1", "CartPole-v1", None, "head", _PERMUTED),
    "DDPG pendulum, negated": _Case("ddpg/Pendulum-v1_1", "Pendulum-v1", None, "head", _NEGATED),
    "TQC pendulum, rewired": _Case("tqc/Pendulum-v1_1", "Pendulum-v1", None, "head", _Rewired),
    "ARS hopper, rewired": _Case("ars/Hopper-v3_1", "Hopper-v4", 3200.0, "head", _Rewired),
    "ARS hopper, offset": _Case("ars/Hopper-v3_1", "Hopper-v4", 3200.0, "encoder", _PAST_THE_CLIP),
}


def _declare(preset: str) -> Study:
    learner_only = {"search": ["paper", "fresh"], "head_steps": 80_000, "control": "none"}
    if preset == "quick":
        del learner_only["head_steps"]
    agents = {}
    for name, case in _CASES.items():
        agents[name] = case.options()
        agents[f"{name} ({_LEARNER_ONLY})"] = case.options() | learner_only
    return Study(agents=agents, seeds=1, exhibits=_exhibits)


def _exhibits(results: Results) -> Exhibits:
    header = ["Case", "At fault", "GR", "paper", _LEARNER_ONLY, "tight", "95% interval"]
    header += ["Verdict", "Best head", "Evidence"]
    pairs = list(zip(_CASES.items(), results[::2], results[1::2], strict=True))
    rows: list[list[Cell]] = []
    for (name, case), tight, plain in pairs:
        found, rec = tight.findings, tight.findings.estimate("GR_rec")
        recs = [_mean(tight, "GR_rec_paper"), _mean(plain, "GR_rec"), rec.mean]
        ends = f"[{number(rec.low)}, {number(rec.high)}]"
        row = [name, case.at_fault, _mean(tight, "GR"), *recs, ends, tight.verdict]
        rows.append([*row, found.winner.name if found.winner else None, ", ".join(found.evidence)])
    ways = {
        "paper": [(case, tight, "GR_rec_paper") for (_, case), tight, _ in pairs],
        _LEARNER_ONLY: [(case, plain, "GR_rec") for (_, case), _, plain in pairs],
        "tight": [(case, tight, "GR_rec") for (_, case), tight, _ in pairs],
    }
    return {
        "cases": Table(header, rows, "GR_rec under each way of searching, with one seed."),
        "summary": _summary(ways),
    }


def _summary(ways: dict[str, list[tuple[_Case, Result, str]]]) -> Table:
    rows: list[list[Cell]] = []
    for way, answers in ways.items():
        found = wrong = 0
        for case, result, key in answers:
            rec, total = _mean(result, key), _mean(result, "GR")
            if rec is not None and total is not None:
                found += case.at_fault == "head" and rec <= _GOOD
                wrong += (rec > total / 2) != (case.at_fault == "encoder")
        rows.append([way, found, wrong])
    heads = sum(case.at_fault == "head" for case in _CASES.values())
    header = ["Searches", f"Heads found, of {heads}", "Larger share to the wrong half"]
    return Table(header, rows, f"A head is found if GR_rec is at most {_GOOD}.")


def _mean(result: Result, key: str) -> float | None:
    return result.findings.estimate(key).mean


STUDY = Study.by_preset(_declare)
