"""What a reader of the result must know about an environment, besides its name."""

import json
from collections.abc import Iterator

import numpy as np
from gymnasium import spaces, wrappers

from regret._base.names import plug_in
from regret._base.types import Json
from regret._environments.entries import Packed, SelectKey, layout_of, selected_key
from regret._environments.normalisers import Normaliser
from regret._environments.returns import inside_out
from regret._environments.traits import Env, is_bookkeeping, layers, step_limit, traits_of
from regret._spaces.layout import dotted, is_text, leaves

_WIDE, _UNBOUNDED = 1e4, 1e6


def facts_of(env: Env, steps_per_action: int) -> Json:
    """Plain values. Frame skip and sticky actions are there only where they apply."""
    spec, layout = env.unwrapped.spec, layout_of(env)
    given = spec.kwargs if spec else {}
    arguments = {key: value for key, value in given.items() if _is_plain(value)}
    facts: Json = {
        "id": spec and spec.id,
        "arguments": json.loads(json.dumps(arguments)),  # As they will be read back.
        "wrappers": [type(w).__name__ for w in inside_out(env)[1:] if not is_bookkeeping(w)],
        "step_limit": step_limit(env),
        "entries": [entry.name for entry in layout.entries] if layout else selected_key(env),
    }
    facts |= plug_in("envs")._facts(env.unwrapped)
    if steps_per_action > 1:
        facts["frame_skip"] = np.multiply(facts.get("frame_skip", 1), steps_per_action).tolist()
    for layer in layers(env):
        if isinstance(layer, wrappers.StickyAction):
            facts["sticky_wrapper_probability"] = layer.repeat_action_probability
    return facts


def text_notes(env: Env, label: str, *, key_chosen: bool) -> Iterator[str]:
    """The built-in environments' missions say nothing, and whoever chose a key knows the rest."""
    names: list[str] = []
    for layer in layers(env):
        if isinstance(layer, Packed):
            names += layer.layout.left_out
        elif isinstance(layer, SelectKey) and not key_chosen:
            names += [
                dotted(at) for at, leaf in leaves(layer.env.observation_space) if is_text(leaf)
            ]
    if names and not type(env.unwrapped).__module__.startswith("regret."):
        yield (
            f"The text in the observations of {label} is left out: {', '.join(sorted(set(names)))}."
            " If the task depends on it, turn it into numbers with a wrapper."
        )


def mask_note(label: str, *, obeyed: bool) -> str:
    if obeyed:
        return f"Heads and random play obey the action mask of {label}. --masks off ignores it."
    return (
        f"Nothing obeys the action mask of {label}. If the agent was trained with it, pass "
        "--masks on."
    )


def normaliser_note(label: str, normaliser: Normaliser) -> str:
    if normaliser.has_statistics:
        return f"NormalizeObservation in {label} is frozen, with the statistics that it was given."
    return f"NormalizeObservation in {label} is frozen with no statistics, so it changes nothing."


def bound_notes(env: Env, label: str) -> Iterator[str]:
    if (span := _widest_action(env)) >= _UNBOUNDED:
        yield (
            f"The action bounds of {label} span {span:.2g}, which is read as no bound: random "
            "play draws those actions from a standard normal."
        )


def bound_warnings(env: Env, label: str) -> Iterator[str]:
    if _WIDE <= (span := _widest_action(env)) < _UNBOUNDED and traits_of(env).worst is None:
        yield (
            f"The action bounds of {label} span {span:,.0f}. If they stand for no bound, random "
            "play within them sets an absurdly low worst return, and every regret looks small. "
            "Then give --worst, or make the bounds infinite."
        )


def _widest_action(env: Env) -> float:
    if not isinstance(space := env.action_space, spaces.Box):
        return 0.0
    bounded = np.isfinite(space.low) & np.isfinite(space.high)
    half = space.high[bounded].astype(np.float64) / 2 - space.low[bounded].astype(np.float64) / 2
    return 2 * float(half.max(initial=0))


def _is_plain(value: object) -> bool:
    if isinstance(value, dict):
        return all(isinstance(key, str) and _is_plain(each) for key, each in value.items())
    if isinstance(value, list | tuple):
        return all(map(_is_plain, value))
    finite = not isinstance(value, float) or np.isfinite(value)
    return isinstance(value, str | int | float | None) and bool(finite)
