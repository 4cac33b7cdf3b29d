"""Seven metric-learning methods from pixels, behind moving backgrounds and then unseen ones."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import product

from regret import SAC, Results, Study
from regret.exhibits import Exhibits
from regret.studies._metric_design import AGENTS, DESIGNS
from regret.studies._metric_effects import benchmark

# Small sketches from the camera that follows the cart. In episodes of 32 decisions, most of what
# the agent sees is near balance, so it learns in minutes.
_PICTURES = {"size": 24, "camera": 1, "sketch": True, "action_repeat": 8}
_SAC = SAC(
    envs=4,
    batch=32,
    warm_up=500,
    updates_per_step=0.5,
    discount=0.9,
    temperature_rate=1e-3,
    critic_polyak=0.05,
    encoder_polyak=0.1,
    features=16,
    convolutions=2,
    channels=16,
    hidden=64,
    model_hidden=64,
)
_VIDEOS = "kinetics"  # A folder of Kinetics-400's "driving car" clips, which the user supplies.


def _declare(preset: str) -> Study:
    if preset == "paper":
        settings, exhibits = _published_settings(), _exhibits(DESIGNS[preset].most)
        return Study(test=settings, agents=AGENTS, exhibits=exhibits, seeds=5, actions="greedy")
    decisions = 4 if preset == "quick" else 32
    task, arguments = "dmc/cartpole-balance-pixels", _PICTURES | {"max_episode_steps": decisions}
    unseen = {
        "train_arg": arguments,
        "train_shift": "wave-background:opacity=0.5,grey=true",
        "test": task,
        "test_arg": arguments,
        "test_shift": "wave-background:opacity=0.5,ood=true",
        "optimal": 8 * decisions,
    }
    budgets = {"learner": _SAC, "steps": 6_000, "head_steps": 4_000, "episodes": 16}
    if preset == "quick":
        budgets = {"learner": replace(_SAC, envs=1, warm_up=16)}
    options = {**DESIGNS[preset].options, **budgets, "control": "none"}
    exhibits = _exhibits(8 * decisions)
    return Study(task, {"cartpole-balance": unseen}, agents=AGENTS, exhibits=exhibits, **options)


def _published_settings() -> dict[str, dict[str, object]]:
    backgrounds: dict[str, dict[str, object]] = {
        "clean": {},
        "Gaussian": {"train_shift": "gaussian-background"},
    }
    for kind, shade in product(("image", "video"), ("grey", "colour")):
        shift = f"{kind}-background:folder={_VIDEOS},grey={shade == 'grey'}"
        backgrounds[f"{shade} {kind}"] = {"train_shift": shift, "test_shift": f"{shift},ood=true"}
    return {
        f"{task}, {label}": {"train": f"dmc/{task}-pixels", **shifts}
        for task in DESIGNS["paper"].tasks[:14]
        for label, shifts in backgrounds.items()
    }


def _exhibits(most: float) -> Callable[[Results], Exhibits]:
    caption = "Return behind the training backgrounds, and regret behind unseen ones."
    return partial(benchmark, most=most, caption=caption)


STUDY = Study.by_preset(_declare)
