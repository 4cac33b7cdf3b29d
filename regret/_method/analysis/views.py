"""The observations that a report shows."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from regret._method.planning.checks import filtered
from regret._method.planning.plan import Plan


def views_of(plan: Plan) -> dict[str, NDArray[Any]]:
    """One of a few observations, before and after the prefilters."""
    recognition, samples, draws = plan.entry.subject.frozen(None).recognition, {}, {}
    places = {"train": (plan.bare_train, plan.train), "test": (plan.bare_test, plan.test)}
    for name, (bare, behind) in list(places.items())[: 1 + plan.options.has_test]:
        stages = {"raw": bare.probe.observations}
        if len(recognition.prefilters):
            stages["filtered"] = filtered(recognition, behind.probe).numpy()
        for stage, observations in stages.items():
            samples[f"{name}/{stage}"] = np.asarray(observations, np.float32)
            draws[f"{name}/{stage}"] = bare.probe.traits.draw
    moment, views = _most_telling(list(samples.values())), {}
    for key, draw in draws.items():
        observation = np.asarray(samples[key][moment])
        picture = draw(observation) if draw else None
        views[key] = observation if picture is None else picture
    return views


def _most_telling(samples: list[NDArray[Any]]) -> int:
    """The moment at which the shift and the prefilters both show; of those, the most detailed."""
    first, count = samples[0], len(samples[0])
    alike = [other for other in samples if other.shape == first.shape]
    differing = np.sum([(other != first).reshape(count, -1).any(-1) for other in alike], axis=0)
    edges = [np.diff(first, axis=axis).reshape(count, -1) != 0 for axis in range(1, first.ndim)]
    detail = sum((edge.sum(-1) for edge in edges), np.zeros(count))
    later = np.arange(count) > 0  # The first screen of an Atari game has other colours.
    return int(np.lexsort((detail, later, differing))[-1])
