"""What the metric-learning studies share: methods, tasks, noise and seeds for each preset."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

METHODS = {
    "DeepMDP": "deepmdp",
    "DBC": "dbc",
    "DBC-normed": "dbc-normed",
    "MICo": "mico",
    "SimSR": "simsr",
    "RAP": "rap",
}
BASELINE = "SAC"
AGENTS = {label: {"recognition": name} for label, name in {BASELINE: "none", **METHODS}.items()}


@dataclass(frozen=True)
class Design:
    tasks: tuple[str, ...]
    """The benchmark's."""
    dimensions: int
    std: float
    test_std: float
    options: Mapping[str, Any]
    optimal: Mapping[str, float] = field(default_factory=dict)
    """V* by task. In any other, all the methods share one trained reference."""
    steps: Mapping[str, int] = field(default_factory=dict)
    """For the tasks that need more than the preset's."""
    most: float = 1000
    """No episode pays more, since no control step pays more than 1."""
    swept_stds: tuple[float, ...] = ()
    swept_dimensions: tuple[int, ...] = ()
    sweep_seeds: int = 1
    """For the benchmark too."""
    cases: int = 1
    """How many of the first tasks the ablation and the isolated study use."""

    def noisy(self, task: str) -> dict[str, object]:
        """The options of a task that is trained under noise and tested under more of it."""
        known = {"optimal": self.optimal.get(task), "steps": self.steps.get(task)}
        return {"train": f"dmc/{task}", **known, **self.shifts()}

    def shifts(self, noise: str = "gaussian-dimensions") -> dict[str, object]:
        shift = f"{noise}:dimensions={self.dimensions},std="
        return {"train_shift": f"{shift}{self.std:g}", "test_shift": f"{shift}{self.test_std:g}"}


_CARTPOLES = ("cartpole-balance", "cartpole-swingup")
# Luo et al.'s blog and code name only these of their twenty tasks. The rest are our choice.
_NAMED = ("cartpole-swingup", "cheetah-run", "finger-spin", "point_mass-easy", "reacher-easy")
_CHOSEN = (
    *("walker-run", "walker-walk", "walker-stand", "acrobot-swingup", "ball_in_cup-catch"),
    *("cartpole-balance", "cartpole-balance_sparse", "cartpole-swingup_sparse", "hopper-hop"),
    *("hopper-stand", "finger-turn_easy", "finger-turn_hard", "pendulum-swingup"),
    *("quadruped-walk", "reacher-hard"),
)
DESIGNS = {
    "quick": Design(
        _CARTPOLES,
        dimensions=8,
        std=0.1,
        test_std=1.0,
        options={"seeds": 1, "protocol": "paper"},
        optimal=dict.fromkeys(_CARTPOLES, 32),
        most=32,
        swept_stds=(1.0,),
    ),
    # Of nine tasks that were tried, on seeds 100 and 101, SAC learned these and a sparse cartpole.
    "standard": Design(
        (*_CARTPOLES, "point_mass-easy"),
        dimensions=8,
        std=0.1,
        test_std=1.0,
        options={"seeds": 3},
        optimal={"cartpole-balance": 1000},  # Only a pole that starts upright can be paid in full.
        steps=dict.fromkeys(("cartpole-swingup", "point_mass-easy"), 12_000),
        swept_stds=(0.3, 1.0),
        swept_dimensions=(32, 128),
        sweep_seeds=2,
    ),
    "paper": Design(
        _NAMED + _CHOSEN,
        dimensions=32,
        std=1.0,
        test_std=8.0,
        options={"seeds": 12, "actions": "greedy"},
        swept_stds=(0.2, 1.0, 2.0, 4.0, 8.0),  # They sweep five of each, but do not say which.
        swept_dimensions=(2, 16, 32, 64, 128),
        sweep_seeds=12,
        cases=6,
    ),
}
