"""The true behavioural metric of a finite environment, to hold a learned one against."""

from collections.abc import Callable
from typing import Unpack

import numpy as np
import torch
from torch import Tensor

from regret._agent import Agent, as_batch
from regret._api.inspection import warn, warnings_of
from regret._api.measure import one_environment
from regret._base.errors import InputError
from regret._base.settings import check_choice
from regret._learning.blueprint import Subject
from regret._method.planning.checks import checked_width
from regret._method.planning.keywords import Environment, EnvironmentOptions, keys
from regret._method.planning.loading import load_agent
from regret._method.planning.options import Options, check_names
from regret._method.planning.probed import EnvCache, ProbedEnv
from regret._values.exact import metrics
from regret._values.exact.model import FiniteModel, Floats
from regret.objectives import euclidean_distance

_ON_POLICY = {"on-policy": metrics.on_policy_metric, "mico": metrics.mico_metric}


class ExactMetric:
    """What `exact_metric` returns.

    Attributes:
        distances: [S, S], between the environment's states.
        observations: [S, ...], what each state shows.
    """

    def __init__(self, finite: "_Finite", distances: Floats) -> None:
        self._finite, self.distances = finite, distances
        self.observations = finite.model.observations[finite.model.shows]

    def agreement(
        self, encoder: object, distance: Callable[[Tensor, Tensor], Tensor] = euclidean_distance
    ) -> metrics.Agreement:
        """How an encoder's distances correlate with these.

        Args:
            encoder: An `Agent`, an encoder alone, or anything `load_agent` takes.
            distance: Between latents; for a learned metric, its objective's `distance`.
        """
        agent, model = self._finite.meet(encoder)
        return metrics.metric_agreement(model, agent.recognition, self.distances, distance)


def exact_metric(
    env: Environment,
    kind: str = "bisimulation",
    *,
    agent: object = None,
    reward_weight: float = 1.0,
    transition_weight: float = 0.99,
    **options: Unpack[EnvironmentOptions],
) -> ExactMetric:
    """The distance between every two states of an environment that declares itself finite.

    Args:
        env: A name, or a function with no arguments that builds one.
        kind: `bisimulation`, `on-policy` or `mico`.
        agent: Whose sampled actions the last two follow. By default, uniformly random ones.
        reward_weight: The weight of the difference between two states' rewards.
        transition_weight: The weight of the distance between their successors.
        **options: `shift`, `env_arg` and `obs_key`.
    """
    check_choice("metric", kind, ("bisimulation", *_ON_POLICY))
    check_names(options, keys(EnvironmentOptions))
    finite = _Finite(Options.of(one_environment(env, options)))
    weights = {"reward_weight": reward_weight, "transition_weight": transition_weight}
    if kind in _ON_POLICY:
        model, policy = finite.policy(agent)
        return ExactMetric(finite, _ON_POLICY[kind](model, policy, **weights))
    if agent is not None:
        raise InputError(
            "Bisimulation follows no policy. Leave out agent, or use kind='on-policy'."
        )
    return ExactMetric(finite, metrics.bisimulation_metric(finite.model, **weights))


class _Finite:
    """An environment's table, as it is and as an agent meets it."""

    def __init__(self, options: Options) -> None:
        self._envs = EnvCache()
        self._probed = self._envs.pair(options)[0]
        self.model = _table(self._probed)

    def meet(self, source: object) -> tuple[Agent, FiniteModel]:
        loaded = load_agent(source, make_env=self._probed.source.make, may_lack_head=True)
        warn(warnings_of(loaded))
        agent = Subject(Agent(loaded.recognition, loaded.decision)).frozen(None)
        probed = self._envs.behind(self._probed, agent.recognition)
        checked_width(agent, probed.probe, "cpu")
        if not np.array_equal(_table(probed).successor, self.model.successor):
            raise InputError("The agent's prefilter changes the environment's states.")
        return agent, _table(probed)

    @torch.no_grad()
    def policy(self, source: object) -> tuple[FiniteModel, Floats]:
        """A table, and π(a | o) for each of its observations."""
        if source is None:
            shape = (len(self.model.observations), self.model.actions)
            return self.model, np.full(shape, 1 / self.model.actions)
        agent, model = self.meet(source)
        if agent.decision is None or agent.recognition.recurrent:
            raise InputError("An on-policy metric needs an agent with a head and no memory.")
        features = agent.recognition(as_batch(model.observations))
        return model, agent.decision.probabilities(features, greedy=False).numpy()


def _table(probed: ProbedEnv) -> FiniteModel:
    if probed.model is None:
        reason = probed.why_not_finite or "it does not declare regret.Traits(finite=True)"
        raise InputError(f"{probed.source.label} has no exact metric, because {reason}.")
    return probed.model
