"""A supplied agent is played as its owner plays it, and must be the agent that was saved."""

import os
from dataclasses import replace

import numpy as np

from regret._agent import Agent, Recognition
from regret._base.errors import InputError
from regret._base.estimates import Returns, standard_error
from regret._base.modules import private_copy
from regret._base.names import label_of, one_or_many
from regret._base.seeding import episode_seeds, seeded
from regret._base.types import Json
from regret._environments.probe import Probe
from regret._environments.returns import TrainingAids
from regret._environments.task import Task
from regret._learning.blueprint import Subject
from regret._method.planning.checks import acts_greedily
from regret._method.planning.options import Options
from regret._method.planning.probed import ProbedEnv
from regret._method.planning.training_env import TrainingEnv
from regret._readers.layers import FixedScaler
from regret._readers.mismatches import shortfall
from regret._runs.devices import or_cpu
from regret._values.evaluation import episode_returns

_KEPT = ("kind", "actions", "masks", "recorded_return")
_FIRST_EPISODES, _MOST_EPISODES = 4, 16


def remember(agent: Agent, own: TrainingEnv, *, as_saved: bool) -> None:
    """Before the user gets a loaded agent, which they may change and then measure."""
    vars(agent).update(_training_env=own, _weights_as_saved=_weights(agent) if as_saved else None)


def origin_of(loaded: Agent, source: object) -> Json:
    """What is known of where it came from, also where `source` was loaded earlier."""
    origin = dict(loaded._origin)
    if isinstance(source, Agent):
        origin |= {key: source._origin[key] for key in _KEPT if key in source._origin}
        saved = getattr(source, "_weights_as_saved", None)
        if "recorded_return" in origin and (saved is None or saved != _weights(source)):
            origin["recorded_return"] = None  # It is another agent's.
    return origin


def bare(agent: Agent) -> Agent:
    """The same modules, without what neither a worker nor a key should hold."""
    halves = Agent(agent.recognition, agent.decision)
    halves._critic = agent._critic
    return private_copy(halves).cpu().eval()


def name_of(source: object) -> str:
    if isinstance(source, Agent):
        encoder = source.recognition.encoder
        return label_of(getattr(encoder, "function", encoder))
    return str(os.fspath(source)) if isinstance(source, os.PathLike) else label_of(source)


def with_owners_defaults(options: Options, agent: Agent, origin: Json) -> Options:
    """The action mode and the use of masks, where the user has not chosen them."""
    if agent.decision is None:  # Every head is then trained here.
        return options
    # Halves given as regret.Agent follow our contract, in which a head's logits are masked.
    by_contract = origin.get("kind", "regret agent") == "regret agent"
    uses_masks = by_contract if origin.get("masks") is None else origin["masks"]
    return replace(
        options,
        actions=options.actions or origin.get("actions"),
        masks=options.masks or ("on" if uses_masks else "off"),
    )


def check_statistics(agent: Agent, probe: Probe, options: Options, own: TrainingEnv) -> None:
    """Observations must be normalised once, by the environment or by the agent."""
    if (normaliser := probe.normaliser) is None:
        return
    has_own = any(isinstance(part, FixedScaler) for part in agent.recognition.scaler.modules())
    if normaliser.has_statistics and has_own:
        raise InputError(
            f"NormalizeObservation in {probe.label} holds statistics, and so does the agent, so "
            "observations would be normalised twice. Leave out the wrapper or the agent's."
        )
    trained_here = own.action_repeat is not None
    waived = trained_here or options.obs_stats == "none" or (has_own and normaliser.outermost)
    if not (normaliser.has_statistics or waived):
        raise InputError(
            f"NormalizeObservation in {probe.label} holds no statistics, and those that it would "
            "learn are not the agent's. Load the trained obs_rms into it. Or leave it out, with "
            "any clipping after it, and pass them as --obs-stats."
        )


def plays_as_trained(options: Options, own: TrainingEnv) -> bool:
    """Whether its return can be compared with the one that its checkpoint recorded."""
    changed = (options.train_shift, options.prefilter, options.head)
    same_arguments = all(own.arguments.get(k) == value for k, value in options.train_arg.items())
    return same_arguments and not any(map(one_or_many, changed))


def check_recorded_return(agent: Agent, origin: Json, train: ProbedEnv, options: Options) -> None:
    """Refuse an agent that earns far less than its checkpoint recorded."""
    probe = train.probe
    if options.accept_return or agent.decision is None or not origin.get("recorded_return"):
        return
    if options.discount < 1 and probe.step_limit is None:  # Its episodes may never end.
        return
    greedy = acts_greedily(agent.decision, probe.action_space, options.actions)
    if (key := (str(origin["recorded_return"]), greedy)) in train.reproduced:
        return
    device, found = or_cpu(str(options.device)), []
    frozen = Subject(Agent(agent.recognition, agent.decision)).frozen(None, device)
    # The record may be of what the training wrappers paid.
    for undone in dict.fromkeys([train.source.undone, TrainingAids()]):
        task = Task(replace(train.source, undone=undone), 0, greedy, 1.0, device)
        if shortfall(origin, float(played(frozen, task, _FIRST_EPISODES).mean())) is not None:
            returns = played(frozen, task, _MOST_EPISODES)
            mean, error = float(returns.mean()), standard_error(returns) or 0.0
            if said := shortfall(origin, mean, error, f"in {probe.label}"):
                found.append(said)
                continue
        train.reproduced.add(key)
        return
    raise InputError(
        f"{found[0]} `regret inspect` plays it. A split would be another agent's, but "
        "--accept-return makes one all the same."
    )


def _weights(agent: Agent) -> dict[str, str]:
    return Recognition(agent).digests()


def played(agent: Agent, task: Task, episodes: int) -> Returns:
    with (
        seeded(0, "evaluate"),
        task.open(min(episodes, _MOST_EPISODES), agent.recognition.wrap) as envs,
    ):
        return np.asarray(episode_returns(agent, task, envs, episode_seeds(0, episodes)))
