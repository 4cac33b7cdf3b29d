"""What stands around the environment of a live Stable-Baselines3 model."""

import io
import pickle
import re
from dataclasses import dataclass, field, replace

import cloudpickle
import gymnasium as gym
from gymnasium import wrappers

from regret._base.types import Json
from regret._environments.returns import inside_out
from regret._environments.shift import Shift
from regret._environments.traits import Env, layers, step_limit
from regret._readers.formats.sb3.archive import library
from regret._readers.formats.sb3.wrappers import ATARI, NEEDLESS, Wrapper

_READ_HERE = {"VecExtractDictObs", "VecFrameStack", "VecNormalize", "VecTransposeImage"}
_ATARI_SETTINGS = {
    "NoopResetEnv": ("noop_max", "noop_max"),
    "MaxAndSkipEnv": ("_skip", "frame_skip"),
    "WarpFrame": ("width", "screen_size"),
    "StickyActionEnv": ("action_repeat_probability", "action_repeat_probability"),
}
_PREPROCESSING = re.compile(
    r"(gymnasium|minigrid|sb3_contrib|stable_baselines3)\..*\."
    r"(?!Transform|Sticky|Stochastic|Delay|Obstruct|AddWhiteNoise)\w+"
)


@dataclass
class Surroundings:
    normaliser: object = None
    """Its `VecNormalize`."""
    frames: int = 1
    transposed: bool = False
    wrappers: list[Wrapper] = field(default_factory=list)
    """From the inside out."""


@dataclass(frozen=True)
class Copied(Wrapper):
    """A live wrapper with its settings and statistics, to be put around another environment."""

    state: bytes | None = field(default=None, repr=False)
    """None where it cannot be copied."""
    may_be_a_shift: bool = True

    @property
    def known(self) -> bool:
        return self.state is not None

    def matches(self, layer: Env) -> bool:
        return type(layer).__name__ == self.path

    def applied(self, env: Env) -> Env:
        assert self.state is not None
        wrapper: Env = _Attaching(self.state, env).load()
        return wrapper


def surroundings_of(model: object) -> Surroundings:
    vectorised = library("stable_baselines3.common.vec_env")
    found, env = Surroundings(), getattr(model, "env", None)
    while isinstance(env, vectorised.VecEnvWrapper):
        if isinstance(env, vectorised.VecNormalize):
            found.normaliser = env
        elif isinstance(env, vectorised.VecFrameStack):
            found.frames *= env.stacked_obs.n_stack
        elif isinstance(env, vectorised.VecTransposeImage):
            found.transposed = not env.skip
        elif type(env).__name__ not in NEEDLESS | _READ_HERE:
            found.wrappers.insert(0, Copied(type(env).__name__))
        env = env.venv
    if isinstance(env, vectorised.DummyVecEnv):
        found.wrappers[:0] = _copied(env.envs[0])
    elif isinstance(env, vectorised.SubprocVecEnv) and not env.closed:
        # Only the names can be had from another process without risking that it dies.
        names = re.findall(r"<(\w+)(?=<)", env.env_method("__str__", indices=0)[0])[-2::-1]
        names = [name for name in names if name not in {*NEEDLESS, "TimeLimit"}]
        found.wrappers[:0] = [Wrapper(ATARI)] if names[-1:] == [ATARI] else map(Copied, names)
    return found


def _copied(env: Env) -> list[Wrapper]:
    """regret's own shifts are conditions that the user names, and no part of an agent."""
    chain = [
        layer
        for layer in inside_out(env)[1:]
        if type(layer).__name__ not in NEEDLESS and not isinstance(layer, Shift)
        if not type(layer).__module__.startswith("regret.")
    ]
    limits = [layer for layer in chain if isinstance(layer, wrappers.TimeLimit)]
    longer = sorted(limits, key=lambda limit: step_limit(limit) or 0)[1:]
    chain = [layer for layer in chain if layer not in longer]
    if not (chain and type(chain[-1]).__name__ == ATARI):
        return [_copy_of(layer, env) for layer in chain]
    parts = [layer for layer in chain if type(layer).__module__ == type(chain[-1]).__module__]
    inner = [_copy_of(layer, env) for layer in chain if layer not in parts]
    return [*inner, _atari({type(part).__name__: vars(part) for part in parts})]


def _atari(parts: dict[str, Json]) -> Wrapper:
    """From the attributes of the wrappers that AtariWrapper is made of."""
    settings: Json = {"noop_max": 0, "frame_skip": 1}
    settings["terminal_on_life_loss"] = "EpisodicLifeEnv" in parts
    for name in parts.keys() & _ATARI_SETTINGS.keys():
        attribute, setting = _ATARI_SETTINGS[name]
        if attribute not in parts[name]:
            return Copied(name)  # Some are private. One that has moved is refused by name.
        settings[setting] = parts[name][attribute]
    return Wrapper(ATARI, settings)


def _copy_of(layer: Env, whole: Env) -> Copied:
    kinds = (gym.ObservationWrapper, gym.ActionWrapper, gym.RewardWrapper, gym.Wrapper)
    base = next(kind for kind in kinds if isinstance(layer, kind))
    name = type(layer).__name__
    may_be_a_shift = not _PREPROCESSING.fullmatch(f"{type(layer).__module__}.{name}")
    copied = Copied(name, kind=base, may_be_a_shift=may_be_a_shift)
    try:
        _Detaching(file := io.BytesIO(), layer, whole).dump(layer)
    except Exception:  # It is refused by name if an environment turns out to lack it.
        return copied
    return replace(copied, state=file.getvalue())


class _Detaching(cloudpickle.Pickler):  # type: ignore[misc]  # It has no types.
    """Stores each reference to the rest of the environment by name, even one in a closure."""

    def __init__(self, file: io.BytesIO, wrapper: Env, whole: Env) -> None:
        super().__init__(file)
        plain = (int, float, str, tuple, gym.Space, type(None))
        held = vars(whole.unwrapped).items()
        self._names = {id(part): f".{name}" for name, part in held if not isinstance(part, plain)}
        self._names |= {id(layer): "env" for layer in layers(whole) if layer is not wrapper}
        if getattr(wrapper, "env", None) is not whole.unwrapped:
            self._names[id(whole.unwrapped)] = "unwrapped"

    def persistent_id(self, value: object) -> str | None:
        return self._names.get(id(value))


class _Attaching(pickle.Unpickler):
    """Reads only what `_Detaching` wrote in this run."""

    def __init__(self, state: bytes, env: Env) -> None:
        super().__init__(io.BytesIO(state))
        self._env = env

    def persistent_load(self, name: str) -> object:
        if name.startswith("."):
            return getattr(self._env.unwrapped, name[1:])
        return self._env if name == "env" else self._env.unwrapped
