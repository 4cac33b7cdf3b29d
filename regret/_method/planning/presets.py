"""The network, learner and budgets: the user's, else the environment's, else ours for its kind."""

from collections.abc import Mapping
from dataclasses import asdict, replace

from regret._agent.layers import image_shape
from regret._agent.networks import SMALLEST_SIDE, suited_encoder
from regret._base.errors import InputError, unknown
from regret._base.names import parse_assignments, parse_call
from regret._base.settings import ENCODERS, PPO, SAC, Network, Preset, SkrlPPO, revised
from regret._base.types import Json, Shape
from regret._environments.traits import Traits
from regret._learning.blueprint import Blueprint
from regret._learning.learners import LEARNERS
from regret._method.planning.options import Options

_VECTOR = Preset(
    network=Network(),
    learner=PPO(
        envs=32,
        rollout=64,
        epochs=8,
        minibatches=4,
        shuffle=True,
        learning_rate=2e-3,
        schedule="linear",
        discount=0.97,
        gae_lambda=0.9,
        entropy_scale=0.003,
    ),
    steps=120_000,
    head_steps=80_000,
    episodes=64,
)
_GRID = Preset(
    network=Network(encoder="grid"),
    learner=PPO(envs=32, epochs=4, minibatches=4, shuffle=True),
    steps=400_000,
    head_steps=200_000,
    episodes=128,
)
_IMAGE = Preset(
    network=Network(encoder="small-cnn", width=256),
    learner=PPO(envs=16, epochs=3, minibatches=4, shuffle=True, learning_rate=5e-4),
    steps=200_000,
    head_steps=100_000,
    episodes=64,
)
_STANDARD = {"mlp": _VECTOR, "grid": _GRID, "small-cnn": _IMAGE}
_SAC = SAC(envs=4, updates_per_step=0.5, encoder_hidden=128, hidden=128, model_hidden=128)
_SAC_STEPS = {"quick": 1_200, "standard": 20_000, "paper": 2_500_000}


def chosen_preset(options: Options, traits: Traits, shape: Shape) -> Preset:
    """For observations of this shape, after the prefilters."""
    general = _general(options.preset, shape)
    preset = traits.presets.get(options.preset, general)
    if _kind(preset.network.encoder) != suited_encoder(shape):  # A wrapper changed what is seen.
        preset = replace(preset, network=general.network)
    kind, changes = _learner(options.learner, type(preset.learner))
    if issubclass(kind, PPO) and not isinstance(preset.learner, PPO):
        preset = general
    if kind is SkrlPPO:
        preset = replace(preset, learner=_for_skrl(preset.learner))
    if kind is SAC and not isinstance(preset.learner, SAC):
        steps, learner = _SAC_STEPS[options.preset], SAC() if options.preset == "paper" else _SAC
        preset = replace(preset, learner=learner, steps=steps, head_steps=steps)
    if kind is SAC and options.network is not None:
        raise InputError(
            "--network shapes PPO's networks, but the learner is SAC. Its sizes are settings of "
            "its own, as in --learner sac:features=50,hidden=256."
        )
    if options.discount < 1:
        changes = {"discount": options.discount, **changes}
    budgets = {name: getattr(options, name) for name in ("steps", "head_steps", "episodes")}
    given = options.learner
    return replace(
        preset,
        learner=given if isinstance(given, PPO | SAC) else revised(preset.learner, changes),
        network=_network(options.network, preset.network),
        **{name: budget for name, budget in budgets.items() if budget is not None},
    )


def under_study(blueprint: Blueprint, options: Options, *, finite: bool) -> Blueprint:
    """skrl's PPO trains the agent under study, unless a learner was named.

    regret's update stands in on a finite table, where it is several times faster, and where skrl 2
    cannot serve: for an auxiliary loss, and for minibatches in skrl 1's fixed order.
    """
    settings, named = blueprint.learner, not isinstance(options.learner, Mapping | None)
    suits = isinstance(settings, PPO) and settings.shuffle and not blueprint.objective.has_loss
    if named or finite or not suits:
        return blueprint
    return replace(blueprint, learner=_for_skrl(settings))


def _for_skrl(settings: PPO | SAC) -> SkrlPPO:
    shuffled: Json = asdict(settings) | {"shuffle": True}
    return SkrlPPO(**shuffled)


def _general(name: str, shape: Shape) -> Preset:
    preset = _STANDARD[suited_encoder(shape)]
    if name == "quick":
        assert isinstance(preset.learner, PPO)
        learner = replace(preset.learner, envs=8, minibatches=2)
        return replace(preset, learner=learner, steps=4_096, head_steps=2_048, episodes=8)
    if name == "paper":
        network = preset.network
        if min(image_shape(shape)[1:]) >= SMALLEST_SIDE["nature"]:
            network = Network(encoder="nature", width=512, head=(64, 64))
        steps = 3_200_000
        return Preset(network=network, learner=PPO(), steps=steps, head_steps=steps, episodes=256)
    return preset


def _kind(encoder: str) -> str:
    return "small-cnn" if encoder == "nature" else encoder


def _learner(given: object, default: type) -> tuple[type, Json]:
    """The kind of learner, and the settings to change."""
    if given is None or isinstance(given, Mapping):
        return default, dict(given or {})
    if isinstance(given, PPO | SAC):
        return type(given), {}
    name, changes = parse_call(str(given))
    if name.lower() not in LEARNERS:
        raise unknown("learner", name, LEARNERS, "Settings follow it, as in ppo:epochs=4.")
    return LEARNERS[name.lower()].settings_type, changes


def _network(given: object, default: Network) -> Network:
    if isinstance(given, Network):
        return given
    if isinstance(given, str):
        given = {"encoder": given} if given in ENCODERS else parse_assignments(given)
    if not isinstance(changes := given or {}, Mapping):
        raise InputError(f"network must be a regret.Network or key=value,... but is {given!r}.")
    implied = {"scaler": False} if "divisor" in changes else {}
    return revised(default, implied | dict(changes))
