"""Split a reinforcement-learning agent's loss between its encoder and its head."""

import importlib as _importlib
import typing as _typing

from regret._base.errors import InputError, RunError
from regret._base.settings import PPO, SAC, Network, Preset
from regret._base.version import VERSION as _VERSION

if _typing.TYPE_CHECKING:
    from regret import envs as envs
    from regret import exhibits as exhibits
    from regret import objectives as objectives
    from regret import prefilters as prefilters
    from regret import shifts as shifts
    from regret import studies as studies
    from regret._agent import Agent
    from regret._agent.recurrent import Recurrent
    from regret._api.explain import Explanation, explain
    from regret._api.exports import export
    from regret._api.inspection import denoising_factor, evaluate, load_agent
    from regret._api.measure import decompose, recognition_regret
    from regret._api.metrics import exact_metric
    from regret._api.result import Result, Results, load_result
    from regret._api.study import Study
    from regret._api.sweeps import Sweeps, sweep
    from regret._environments.traits import Traits

__version__ = _VERSION
__all__ = [
    "PPO",
    "SAC",
    "Agent",
    "Explanation",
    "InputError",
    "Network",
    "Preset",
    "Recurrent",
    "Result",
    "Results",
    "RunError",
    "Study",
    "Sweeps",
    "Traits",
    "decompose",
    "denoising_factor",
    "evaluate",
    "exact_metric",
    "explain",
    "export",
    "load_agent",
    "load_result",
    "recognition_regret",
    "sweep",
]

# Imported on first use, so that `regret --help` and `regret report` do not wait for torch.
_LAZY = {
    "_agent": ("Agent",),
    "_api.explain": ("Explanation", "explain"),
    "_api.exports": ("export",),
    "_api.inspection": ("denoising_factor", "evaluate", "load_agent"),
    "_api.measure": ("decompose", "recognition_regret"),
    "_environments.traits": ("Traits",),
    "_api.metrics": ("exact_metric",),
    "_agent.recurrent": ("Recurrent",),
    "_api.result": ("Result", "Results", "load_result"),
    "_api.study": ("Study",),
    "_api.sweeps": ("Sweeps", "sweep"),
}
_PACKAGES = ("envs", "exhibits", "objectives", "prefilters", "shifts", "studies")


def _load(name: str) -> object:
    if name in _PACKAGES:
        return _importlib.import_module(f"regret.{name}")
    for module, names in _LAZY.items():
        if name in names:
            return getattr(_importlib.import_module(f"regret.{module}"), name)
    raise AttributeError(f"module 'regret' has no attribute {name!r}")


if not _typing.TYPE_CHECKING:  # Else a type checker would accept any misspelt name.
    __getattr__ = _load


def __dir__() -> list[str]:
    return [*__all__, *_PACKAGES]
