"""Learners and budgets for DeepMind Control. A step is one decision, whatever the action repeat."""

from dataclasses import replace

from regret._base.settings import SAC, Network, Preset

_PAPER = Preset(
    network=Network(width=50, head=(256, 256)),
    learner=SAC(),
    steps=2_500_000,
    head_steps=2_500_000,
    episodes=10,
)
_QUICK = replace(
    _PAPER,
    learner=SAC(envs=1, batch=16, warm_up=16, encoder_hidden=32, hidden=32, model_hidden=32),
    steps=32,
    head_steps=24,
    episodes=2,
    arguments={"action_repeat": 8, "max_episode_steps": 4},  # Whole episodes take minutes.
)
# An update's cost is mostly overhead, so these settings learn in few updates: long actions, a
# short horizon, and high rates.
_STANDARD = replace(
    _PAPER,
    learner=SAC(
        envs=4,
        warm_up=500,
        updates_per_step=0.5,
        learning_rate=3e-3,
        discount=0.95,
        temperature_rate=1e-3,
        critic_polyak=0.05,
        encoder_polyak=0.1,
        features=16,
        encoder_hidden=64,
        hidden=64,
        model_hidden=64,
    ),
    steps=6_000,
    head_steps=4_000,
    arguments={"action_repeat": 8},
)
_STATE = {"quick": _QUICK, "standard": _STANDARD, "paper": _PAPER}

_PAPER_PIXELS = replace(_PAPER, network=Network(encoder="nature", scaler=False, divisor=(255.0,)))
_PIXELS = {
    "quick": replace(_QUICK, network=_PAPER_PIXELS.network),
    "standard": replace(
        _PAPER_PIXELS, learner=SAC(batch=64, hidden=256), steps=25_000, head_steps=15_000
    ),
    "paper": _PAPER_PIXELS,
}


def presets(*, pixels: bool) -> dict[str, Preset]:
    return dict(_PIXELS if pixels else _STATE)
