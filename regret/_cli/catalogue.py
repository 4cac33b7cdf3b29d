"""`regret list`: every built-in name, with a line about it."""

import inspect
from collections.abc import Mapping

import gymnasium as gym

from regret._agent.prefilters import known_prefilters
from regret._base.names import load_module, plug_in
from regret._cli.studies import built_in_studies
from regret._environments.shift import known_shifts
from regret.objectives._objective import DESCRIPTIONS


def catalogue() -> dict[str, dict[str, str]]:
    environments = plug_in("envs")._DESCRIPTIONS
    others = f"{len(gym.registry):,} are registered here; your own is module:Id or file.py:factory."
    return {
        "environments": environments | {"Any Gymnasium id": others},
        "prefilters": _described(known_prefilters()),
        "shifts": _described(known_shifts()),
        "methods": dict(DESCRIPTIONS),
        "studies": _described({name: load_module(m) for name, m in built_in_studies().items()}),
    }


def _described(things: Mapping[str, object]) -> dict[str, str]:
    return {name: (inspect.getdoc(each) or "").partition("\n")[0] for name, each in things.items()}
