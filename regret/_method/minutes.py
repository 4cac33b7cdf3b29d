"""Budgets for `--minutes`: the largest whose forecast fits, kept so that a rerun repeats them."""

import copy
import math
import time
from collections.abc import Sequence
from dataclasses import replace

from regret._base.errors import InputError
from regret._base.record import Record
from regret._method.forecast import Forecast, jobs_left
from regret._method.planning.plan import Plan
from regret._runs.folder import KEY_LENGTH, Folder
from regret._runs.job import Keyed

_EFFORTS = [(seeds, 1.0) for seeds in (5, 3, 2)] + [(1, 0.7**power) for power in range(9)]
"""The most seeds, and the share of each budget. Seeds go first: they only narrow the intervals."""
_FEWEST_EPISODES = 12


def within_minutes(
    plans: Sequence[Plan], folder: Folder, workers: int, *, keep: bool = True
) -> list[Plan]:
    """A budget that the user gave stays as it is, and so does the training of their agent."""
    if (minutes := plans[0].options.minutes) is None:
        return list(plans)
    asked = [job.identity for job in jobs_left(plans, {})], minutes
    key, started = Keyed.of(asked).key[:KEY_LENGTH], time.monotonic()
    if (chosen := folder.load("jobs", key)) is not None:
        return [_reduced(plan, *chosen.facts["effort"]) for plan in plans]
    forecast, needed = Forecast({}, workers), math.inf
    for effort in _EFFORTS:
        reduced = [_reduced(plan, *effort) for plan in plans]
        needed = forecast.of(reduced)["most_seconds"] + time.monotonic() - started
        if needed <= 60 * minutes:
            if keep:
                folder.save("jobs", key, Record({"effort": effort}))
            return reduced
    raise InputError(
        f"--minutes {minutes:g} is too little for any answer here. The least that would do is "
        f"about --minutes {math.ceil(needed / 5.5) / 10:g}."
    )


def _reduced(plan: Plan, seeds: int, share: float) -> Plan:
    options, preset = plan.options, plan.preset

    def budget(name: str, least: int = 1) -> int:
        usual: int = getattr(preset, name)
        return usual if getattr(options, name) else max(round(share * usual), min(usual, least))

    reduced = copy.copy(plan)
    vars(reduced).pop("reference_key", None)  # It was cached for other budgets.
    reduced.members = {seed: _reduced(each, seeds, share) for seed, each in plan.members.items()}
    reduced.preset = replace(
        preset,
        steps=preset.steps if plan.blueprint else budget("steps"),
        head_steps=budget("head_steps"),
        episodes=budget("episodes", _FEWEST_EPISODES),
    )
    reduced.options = replace(
        options,
        seeds=min(options.seeds, seeds) if isinstance(options.seeds, int) else options.seeds,
        max_head_steps=options.max_head_steps or reduced.preset.head_steps,
    )
    return reduced
