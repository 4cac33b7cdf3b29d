"""Who is measured: a user's agent, loaded and proved, or the blueprint of one to train."""

from dataclasses import dataclass, field, replace
from typing import Any

from gymnasium import spaces
from torch import nn

from regret._agent import Agent, Recognition
from regret._agent.pictures import pictures_in
from regret._agent.prefilters import resolve_prefilters
from regret._base.errors import InputError
from regret._base.modules import private_copy
from regret._base.names import label_of, one_or_many
from regret._base.settings import Preset
from regret._environments.probe import Probe
from regret._learning.blueprint import Blueprint, Subject
from regret._learning.learners import learner_of
from regret._method.planning import supplied
from regret._method.planning.checks import filtered
from regret._method.planning.loading import list_cuts, load_agent
from regret._method.planning.options import Options
from regret._method.planning.presets import chosen_preset, under_study
from regret._method.planning.probed import EnvCache, ProbedEnv
from regret._method.planning.training_env import TrainingEnv
from regret._spaces.actions import actions_of
from regret.objectives._resolve import resolve as resolve_objective


@dataclass(frozen=True)
class StudiedAgent:
    label: str
    subject: Subject
    preset: Preset
    options: Options
    """With the defaults of a supplied agent's owner."""
    origin: dict[str, Any] = field(default_factory=dict)
    """Plain facts about a supplied agent."""
    training_env: TrainingEnv | None = None

    def played_alike(self, agent: Agent) -> Agent:
        """Give an agent that was made from a supplied one the same defaults."""
        if self.training_env is not None:
            agent._origin = {"actions": self.options.actions, "masks": self.options.masks != "off"}
            supplied.remember(agent, self.training_env, as_saved=False)
        return agent


def studied_agents(options: Options, envs: EnvCache) -> list[StudiedAgent]:
    train = envs.pair(options)[0]
    if options.supplied is None:
        return _to_train(options, train, envs)
    if options.cut != "all":
        return [_supplied(options, options.cut, train, envs)]
    cuts = list_cuts(options.supplied, **_loading(options, train))
    if not cuts:  # The default cut says why there is none.
        return [_supplied(options, None, train, envs)]
    return [_supplied(options, cut, train, envs) for cut in cuts]


def plain_blueprint(options: Options, probe: Probe) -> Blueprint:
    """An agent with no prefilter, objective or fault: what a reference is trained from."""
    return _blueprint(options, probe, [])[0]


def _to_train(options: Options, train: ProbedEnv, envs: EnvCache) -> list[StudiedAgent]:
    prefilters = resolve_prefilters(options.prefilter)
    played = envs.behind(train, Recognition(nn.Identity(), prefilters))
    probe = played.probe
    isolated = tuple(one_or_many(options.isolated))
    blueprint, preset = _blueprint(
        options,
        probe,
        prefilters,
        objective=resolve_objective(options.recognition),
        random_actions=options.random_actions or 0.0,
        isolated=isolated,
    )
    blueprint = under_study(blueprint, options, finite=played.model is not None)
    if options.random_actions and blueprint.actions.count is None:
        raise InputError(f"--random-actions needs Discrete actions, not {probe.action_space}.")
    parts = [label_of(part) for part in one_or_many(options.prefilter)]
    if options.recognition not in (None, "none"):
        parts.append(label_of(options.recognition))
    label = options.label or " + ".join(parts) or learner_of(blueprint.learner).title
    return [
        StudiedAgent(
            f"{name} (isolated)" if name else label,
            Subject(blueprint, options.masking, name),
            preset,
            options,
        )
        for name in isolated or [None]
    ]


def _blueprint(
    options: Options, probe: Probe, prefilters: list[nn.Module], **more: Any
) -> tuple[Blueprint, Preset]:
    prefilters = [private_copy(part).eval().requires_grad_(False) for part in prefilters]
    shape = tuple(filtered(Recognition(nn.Identity(), prefilters), probe).shape[1:])
    pictures, seen = pictures_in(probe.layout, shape), probe.observation_space
    preset = chosen_preset(options, probe.traits, pictures[0].shape if pictures else shape)
    indexed = isinstance(seen, spaces.Discrete) and not shape
    blueprint = Blueprint(
        prefilters=tuple(prefilters),
        shape=shape,
        pictures=pictures,
        categories=range(int(seen.start), int(seen.start + seen.n)) if indexed else None,  # type: ignore[union-attr]
        actions=actions_of(probe.action_space),
        network=preset.network,
        learner=preset.learner,
        action_repeat=probe.action_repeat,
        **more,
    )
    blueprint.check()
    return blueprint, preset


def _supplied(options: Options, cut: str | None, train: ProbedEnv, envs: EnvCache) -> StudiedAgent:
    agent = load_agent(options.supplied, cut=cut, head=options.head, **_loading(options, train))
    if options.agent is not None and agent.decision is None:
        raise InputError(
            "This is an encoder with no head, so there is no loss to split. Measure it with "
            "`regret recognition` or regret.recognition_regret, or give Agent(encoder, head)."
        )
    origin, agent = supplied.origin_of(agent, options.supplied), supplied.bare(agent)
    options = supplied.with_owners_defaults(options, agent, origin)
    own, (train, test) = envs.training_env(options.supplied), envs.pair(options)
    played = envs.behind(train, agent.recognition)
    for env in (train, test):
        supplied.check_statistics(agent, env.probe, options, own)
    if supplied.plays_as_trained(options, own):
        supplied.check_recorded_return(agent, origin, played, options)
    shape = played.probe.observations.shape[1:]
    label = options.label or origin.get("label") or supplied.name_of(options.supplied)
    if options.cut == "all":
        label = cut if options.label is None else f"{label}: {cut}"
    if options.teacher is not None and agent.recognition.recurrent:  # As a stack of features is.
        options = replace(options, learner=options.learner or "ppo")  # SAC has no memory.
    preset = chosen_preset(options, train.probe.traits, shape)
    return StudiedAgent(str(label), Subject(agent, options.masking), preset, options, origin, own)


def _loading(options: Options, train: ProbedEnv) -> dict[str, Any]:
    return {
        "weights": options.weights,
        "outputs": options.outputs,
        "obs_stats": options.obs_stats,
        "trust_pickle": options.trust_pickle,
        "prefilter": options.prefilter,
        "make_env": train.source.make,
        "encoder_only": options.agent is None,
    }
