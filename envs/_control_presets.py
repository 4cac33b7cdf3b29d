"""Learners and budgets for DeepMind Control. A step is one decision, whatever the action repeat."""

from dataclasses import replace

from regret._settings import SAC, Network, Preset

_PAPER = Preset(
    network=Network(width=50, head=(256, 256)),
    learner=SAC(),
    steps=2_500_000,
    head_steps=2_500_000,
    episodes=10,
)
_QUICK = SAC(envs=2, batch=16, warm_up=16, encoder_hidden=32, hidden=32, model_hidden=32)
_SHORT = replace(_PAPER, arguments={"action_repeat": 8})  # Far fewer decisions to learn from.
_STATE = {
    "quick": replace(_SHORT, learner=_QUICK, steps=256, head_steps=256, episodes=2),
    "standard": replace(
        _SHORT,
        learner=SAC(updates_per_step=0.5, encoder_hidden=128, hidden=128, model_hidden=128),
        steps=20_000,
        head_steps=15_000,
    ),
    "paper": _PAPER,
}

_PAPER_PIXELS = replace(_PAPER, network=Network(encoder="nature", scaler=False, divisor=(255.0,)))
_PIXELS = {
    "quick": replace(_PAPER_PIXELS, learner=_QUICK, steps=64, head_steps=64, episodes=2),
    "standard": replace(
        _PAPER_PIXELS, learner=SAC(batch=64, hidden=256), steps=25_000, head_steps=15_000
    ),
    "paper": _PAPER_PIXELS,
}


def presets(*, pixels: bool) -> dict[str, Preset]:
    return dict(_PIXELS if pixels else _STATE)
