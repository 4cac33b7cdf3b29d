"""What a supplied agent knows of its training environment, applied to those that the user names."""

import inspect
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import gymnasium as gym

from regret._agent import Agent
from regret._base.errors import InputError
from regret._base.names import load_attribute, parse_call
from regret._base.seeding import seeded
from regret._base.storage import read_record
from regret._base.types import Json
from regret._environments.normalisers import has_statistics
from regret._environments.probe import examined
from regret._environments.source import Source
from regret._environments.traits import Env, is_standard, layers
from regret._method.saved import is_saved
from regret._readers.formats import scripts
from regret._readers.formats.sb3 import reader as sb3
from regret._readers.formats.sb3.wrappers import NEEDLESS, Wrapper
from regret._readers.given import Given

_NORMALISER = "NormalizeObservation"
_SPECIAL = (gym.ObservationWrapper, gym.ActionWrapper, gym.RewardWrapper)


@dataclass(frozen=True)
class TrainingEnv:
    id: str | None = None
    arguments: Json = field(default_factory=dict)
    """Those that `id` was built with."""
    wrappers: tuple[Wrapper, ...] = ()
    """From the inside out, less those that the agent applies itself."""
    action_repeat: int | None = None
    """Set only for an agent that regret trained."""

    def completed(
        self, source: Source, arguments: Mapping[str, object], mode: str | None
    ) -> Source:
        """With the arguments and the wrappers that it lacks. `mode` is that of --wrappers."""
        if mode == "skip":
            return source.changed(arguments, None)
        own = self.arguments if source.id == self.id else {}
        source = source.changed({**own, **arguments}, None)
        if not self.wrappers:
            return source
        with examined(source) as env:
            missing, others = _missing(self.wrappers, env)
        if normalisers := [w for w in self.wrappers if w.name == _NORMALISER and w not in missing]:
            source = replace(source, wrappers=(partial(_with_statistics, normalisers[0]),))
        if not missing:
            return source
        _check_can_apply(self.wrappers, missing, others if mode is None else None, source.label)
        note = (
            f"{source.label} lacks {_names(missing)}, which the agent was trained behind, so that "
            "is applied. --wrappers skip leaves it out."
        )
        label = " + ".join([source.label, *(each.name for each in missing)])
        return replace(source, wrappers=(*source.wrappers, *missing), label=label, notes=(note,))

    def for_loading(self, source: Source) -> Source:
        """Where nothing is measured, an environment that cannot be completed may still serve."""
        try:
            return self.completed(source, {}, None)
        except InputError:
            return source

    def beside(self, train: Source) -> "TrainingEnv":
        """For the test. A wrapper that the user built into training alone may be the shift."""
        kept = (each for each in self.wrappers if each in train.wrappers or not each.may_be_a_shift)
        return replace(self, wrappers=tuple(kept))


def training_env_of(source: object) -> TrainingEnv:
    if isinstance(source, Agent):
        repeat = getattr(source.recognition.encoder, "trained_with_repeat", None)
        return getattr(source, "_training_env", None) or TrainingEnv(action_repeat=repeat)
    if is_saved(source):
        facts = read_record(Path(source)).facts
        return TrainingEnv(action_repeat=facts.get("agent", {}).get("action_repeat"))
    given = Given.of(source)
    if given.name and not given.name.startswith("hf:") and scripts.claims(given):
        given = Given.of(_model_named(given.name))
    if not sb3.claims(given) or (given.is_folder and not any(given.path.glob("*.zip"))):
        return TrainingEnv()
    name, arguments, wrappers = sb3.environment_in(given)
    return TrainingEnv(name, arguments, tuple(wrappers))


def _model_named(name: str) -> object:
    """What `file.py:name` means, if that can be a live Stable-Baselines3 model."""
    location, arguments = parse_call(name)
    with seeded(0, "load"):
        found = load_attribute(location)
        if not (inspect.isfunction(found) and "stable_baselines3" in sys.modules):
            return found
        try:
            return found(**arguments)
        except Exception:  # It takes observations or an environment, or the reader will say why.
            return None


def _with_statistics(trained: Wrapper, env: Env) -> Env:
    """A factory builds a new normaliser, but the live one holds the statistics."""
    for layer in layers(env) if trained.known else ():
        if isinstance(layer, gym.wrappers.NormalizeObservation) and not has_statistics(layer):
            layer.obs_rms = trained(layer.env).get_wrapper_attr("obs_rms")
    return env


def _missing(listed: Sequence[Wrapper], env: Env) -> tuple[list[Wrapper], list[Env]]:
    """The listed wrappers that an environment lacks, and those of its own that are unknown."""
    unmatched, missing = [each for each in layers(env) if isinstance(each, gym.Wrapper)], []
    for wrapper in listed:
        if (layer := next(filter(wrapper.matches, unmatched), None)) is None:
            missing.append(wrapper)
        else:
            unmatched.remove(layer)
    others = (each for each in unmatched if type(each).__name__ not in NEEDLESS)
    return missing, [each for each in others if not is_standard(each)]


def _check_can_apply(
    listed: Sequence[Wrapper], missing: list[Wrapper], others: list[Env] | None, label: str
) -> None:
    """`others` is None where the user has asked for them whatever the environment has."""
    said = f"The agent was trained behind {_names(missing)}, which {label} lacks"
    if unknown := [each for each in missing if not each.known]:
        raise InputError(
            f"{said}, and regret cannot build {_names(unknown)}. Build the environment with it in "
            "a function of your own, named as file.py:factory, or pass --wrappers skip."
        )
    if others is None:
        return
    kinds = tuple(each.kind for each in missing if each.kind in _SPECIAL)
    alike = [each for each in others if isinstance(each, kinds) or not isinstance(each, _SPECIAL)]
    outside = [each for each in listed[listed.index(missing[0]) :] if each not in missing]
    outside = [each for each in outside if each.name != "TimeLimit"]
    if alike or (outside and missing[0].name != "TimeLimit"):
        why = (
            f"its {type(alike[0]).__name__} may do the same"
            if alike
            else f"it has {_names(outside)}, which stood outside that"
        )
        raise InputError(
            f"{said}, but {why}. Pass --wrappers apply to add what is lacking around it, or "
            "--wrappers skip to play it as it is."
        )


def _names(wrappers: Sequence[Wrapper]) -> str:
    return ", ".join(each.name for each in wrappers)
