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


@dataclass(frozen=True)
class Design:
    tasks: tuple[str, ...]
    """The benchmark's. The other studies use the first."""
    dimensions: int
    std: float
    test_std: float
    options: Mapping[str, Any]
    optimal: Mapping[str, float] = field(default_factory=dict)
    """V* by task. In any other, all the methods share one trained reference."""

    def noisy(self, task: str, noise: str = "gaussian-dimensions") -> dict[str, object]:
        """The options of a task that is trained under this noise and tested under more of it."""
        shift = f"{noise}:dimensions={self.dimensions},std="
        return {
            "train": f"dmc/{task}",
            "train_shift": f"{shift}{self.std:g}",
            "test_shift": f"{shift}{self.test_std:g}",
            "optimal": self.optimal.get(task),
        }


_CARTPOLES = ("cartpole-balance", "cartpole-swingup")
DESIGNS = {
    # Its episodes last 32 control steps, and no step pays more than 1.
    "quick": Design(
        _CARTPOLES,
        dimensions=8,
        std=0.1,
        test_std=1.0,
        options={"seeds": 1, "protocol": "paper"},
        optimal=dict.fromkeys(_CARTPOLES, 32),
    ),
    "standard": Design(
        _CARTPOLES,
        dimensions=8,
        std=0.1,
        test_std=1.0,
        options={"seeds": 3},
        optimal={"cartpole-balance": 1000},  # Only a pole that starts upright can be paid in full.
    ),
    # Luo et al. name only these five of their twenty tasks.
    "paper": Design(
        ("cartpole-swingup", "cheetah-run", "finger-spin", "point_mass-easy", "reacher-easy"),
        dimensions=32,
        std=1.0,
        test_std=8.0,
        options={"seeds": 12, "actions": "greedy"},
    ),
}
