"""Every option, declared once: what it accepts, its default, how it is read, and its help.

A class is a group of options. The public calls and the commands take whole groups, so editors,
type checkers, the checks of the input and `--help` all follow from here. It imports no torch.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Annotated, SupportsFloat, SupportsIndex, TypeAlias, TypedDict

from regret._base import option as read
from regret._base.limits import MAX_EPISODES
from regret._base.option import Option
from regret._base.settings import PPO, SAC, Network
from regret._base.types import PathLike
from regret._base.written import parse_switch

if TYPE_CHECKING:
    import torch

    from regret._environments import traits
    from regret.objectives import Objective

Environment: TypeAlias = str | Callable[..., "traits.Env"]
"""A name, or a function with no arguments that builds one."""
Stage: TypeAlias = str | Callable[..., object]
"""A shift or a prefilter: its name, or the thing itself."""
Stages: TypeAlias = Stage | Sequence[Stage]
Prefilter: TypeAlias = Stage | Mapping[str, Stage]
"""For the whole observation, or by the key of a dictionary."""
Prefilters: TypeAlias = Prefilter | Sequence[Prefilter]
Arguments: TypeAlias = Mapping[str, object] | str | Sequence[str]
"""A dictionary, or `key=value` once or several times."""
Count: TypeAlias = SupportsFloat | str
"""Such as 50_000, 5e4 or "50k"."""
Names: TypeAlias = str | Sequence[str]
Real: TypeAlias = SupportsFloat | None

PRESETS = ("quick", "standard", "paper")

_NAMES = "a Gymnasium id, module:Id, module:factory or file.py:factory. A Zoo folder names its own."
_SHIFT = "A shift of observations, actions or dynamics, name:key=value,..."
_SOURCE = "A checkpoint, an RL Zoo folder or file.py:Class."
_SHARE = read.number(0, 1)

_environment = partial(Option, "Environments", repeated="refused")
_shifts = partial(Option, "Environments", "SHIFT", repeated="collected")
_arguments = partial(Option, "Environments", "K=V", read=read.assignments, repeated="collected")
_agent = partial(Option, "A trained agent", repeated="refused")
_teacher = partial(Option, "A teacher", repeated="refused")
_training = partial(Option, "Training")
_measuring = partial(Option, "Measuring")
_measuring_with = partial(_measuring, "NAME", read=read.distinct_names, repeated="collected")
_running = partial(Option, "Running")


class Train(TypedDict, total=False):
    train: Annotated[
        Environment | None,
        _environment("ENV", f"The training environment: {_NAMES}", alias="--env"),
    ]


class Test(TypedDict, total=False):
    test: Annotated[
        Environment | None, _environment("ENV", "The test environment. Default: --train, shifted.")
    ]


class Env(TypedDict, total=False):
    env: Annotated[
        Environment | None, _environment("ENV", f"The environment: {_NAMES}", alias="--train")
    ]


class TrainShift(TypedDict, total=False):
    train_shift: Annotated[Stages | None, _shifts(_SHIFT)]


class TrainChanges(TrainShift, total=False):
    train_arg: Annotated[Arguments | None, _arguments("An argument of the training environment.")]


class TestChanges(TypedDict, total=False):
    test_arg: Annotated[Arguments | None, _arguments("An argument of the test environment.")]
    test_shift: Annotated[Stages | None, _shifts("A shift of the test environment.")]


class EnvArguments(TypedDict, total=False):
    env_arg: Annotated[
        Arguments | None, _arguments("An argument of the environment.", alias="--train-arg")
    ]


class Observing(TypedDict, total=False):
    """What every environment of a command shows, pays and allows."""

    obs_key: Annotated[
        str | None,
        _environment("KEY", "Entries of a dictionary observation: KEY, a.b, KEY,KEY or all."),
    ]
    rewards: Annotated[
        str | None,
        _environment(
            "WHOSE",
            "task, beneath wrappers that scale, clip or end at a lost life; or wrapped.",
            read.choice("task", "wrapped"),
            default="task",
        ),
    ]
    wrappers: Annotated[
        str | None,
        _environment(
            "MODE",
            "apply or skip the agent's wrappers where an environment lacks them; or teacher.",
            read.choice("apply", "skip", "teacher"),
        ),
    ]
    masks: Annotated[
        str | None,
        _environment(
            "MODE", "on or off. Default: on if the agent uses them.", read.choice("on", "off")
        ),
    ]


class EnvironmentOptions(EnvArguments, Observing, total=False):
    shift: Annotated[Stages | None, _shifts(_SHIFT, alias="--train-shift")]


class OneAgent(TypedDict, total=False):
    agent: Annotated[object, _agent("SOURCE", _SOURCE)]


class Encoders(TypedDict, total=False):
    encoder: Annotated[
        object, _agent("SOURCE", "A file, hf:NAME or file.py:name.", repeated="collected")
    ]


class Loading(TypedDict, total=False):
    weights: Annotated[object, _agent("FILE", "A class's state dict; FILE:NAME picks one of many.")]
    outputs: Annotated[Names | None, _agent("NAMES", "What forward returns, as in value,logits.")]
    obs_stats: Annotated[object, _agent("FILE", "Normalisation statistics, or none.")]
    trust_pickle: Annotated[
        bool | None,
        _agent(None, "Permit unpickling that can run code.", parse_switch, default=False),
    ]
    prefilter: Annotated[
        Prefilters | None,
        _training("NAME", "A fixed first stage: a name or module:attribute.", repeated="collected"),
    ]


class Teacher(TypedDict, total=False):
    teacher: Annotated[object, _teacher("SOURCE", "A good agent for the task, to teach the heads.")]
    teacher_weights: Annotated[object, _teacher("FILE", "Where --weights is the encoder's.")]
    teacher_outputs: Annotated[Names | None, _teacher("NAMES", "As --outputs.")]
    teacher_env: Annotated[
        Environment | None, _teacher("ENV", "The task as the teacher sees it. Default: found.")
    ]


class Teaching(Teacher, total=False):
    teacher_arg: Annotated[
        Arguments | None,
        _teacher("K=V", "An argument of that.", read=read.assignments, repeated="collected"),
    ]


class Cut(TypedDict, total=False):
    cut: Annotated[str | None, _agent("LAYER", "The encoder's last layer, or all to sweep them.")]


class Head(TypedDict, total=False):
    head: Annotated[PathLike | None, _agent("FILE", "Use this head, from a run folder's heads/.")]


class Subject(TypedDict, total=False):
    """The agent under study: yours, or how to train one."""

    agent: Annotated[
        object,
        _agent(
            "SOURCE",
            f"{_SOURCE} Several, or a quoted glob, are the runs of one method.",
            repeated="collected",
        ),
    ]
    recognition: Annotated[
        "str | Objective | None",
        _training("NAME", "The encoder's auxiliary objective, such as mico.", repeated="refused"),
    ]
    random_actions: Annotated[
        Real, _training("P", "Train with this chance of a random action.", _SHARE)
    ]


class Masking(TypedDict, total=False):
    masking: Annotated[
        Real, _training("P", "Zero each input with this chance, once trained.", _SHARE, default=0.0)
    ]


class Isolated(TypedDict, total=False):
    isolated: Annotated[
        Names | None,
        _training("NAME", "Measure an encoder that trains beside SAC's own.", repeated="collected"),
    ]


class Episodes(TypedDict, total=False):
    seed: Annotated[
        SupportsIndex | None, _training("S", "The first seed.", read.whole(0), default=0)
    ]
    episodes: Annotated[
        Count | None, _measuring("N", "Episodes behind each value.", read.count(2, MAX_EPISODES))
    ]


class Budgets(Episodes, total=False):
    learner: Annotated[
        str | PPO | SAC | Mapping[str, object] | None,
        _training("NAME", "skrl, ppo or sac, with settings as in skrl:epochs=4."),
    ]
    network: Annotated[
        str | Network | Mapping[str, object] | None,
        _training("K=V,...", "The networks, as in encoder=nature,width=512."),
    ]
    preset: Annotated[
        str | None,
        _training("NAME", "quick, standard or paper.", read.choice(*PRESETS), default="standard"),
    ]
    steps: Annotated[
        Count | None, _training("N", "Transitions for an agent, as in 3.2M.", read.count())
    ]
    head_steps: Annotated[Count | None, _training("N", "Transitions for a head.", read.count())]
    max_head_steps: Annotated[
        Count | None,
        _training("N", "The most for a search on which the verdict depends.", read.count()),
    ]
    minutes: Annotated[
        Real, _training("M", "Choose budgets that fit in this time.", read.number(1e-3))
    ]
    drop_only: Annotated[
        bool | None,
        _training(None, "Stop once a head has won the drop back.", parse_switch, default=False),
    ]
    seeds: Annotated[
        SupportsIndex | Iterable[SupportsIndex] | None,
        _training("N", "The number of runs.", read.count_or_seeds, default=5),
    ]


class Acting(TypedDict, total=False):
    actions: Annotated[
        str | None, _measuring("MODE", "sample or greedy.", read.choice("sample", "greedy"))
    ]
    device: Annotated["str | torch.device | None", _running("D", "A torch device.", default="cpu")]


class Valuing(Acting, total=False):
    discount: Annotated[
        Real, _measuring("G", "Discount the returns.", read.number(1e-6, 1), default=1.0)
    ]


class Measuring(Budgets, Valuing, total=False):
    protocol: Annotated[
        str | None,
        _measuring("NAME", "tight or paper.", read.choice("tight", "paper"), default="tight"),
    ]
    search: Annotated[Names | None, _measuring_with("Run only these head searches.", default=())]
    control: Annotated[
        Names | None, _measuring_with("untrained adds that control; none omits all.", default=())
    ]
    optimal: Annotated[Real, _measuring("V", "The best value in the test.", read.number())]
    worst: Annotated[
        Real,
        _measuring(
            "V", "The bottom of the scale. Default: declared, or random play.", read.number()
        ),
    ]
    threshold: Annotated[Real, _measuring("R", "The regret that is high.", _SHARE, default=0.1)]
    accept_return: Annotated[
        bool | None,
        _measuring(
            None,
            "Split an agent that earns far less than it recorded.",
            parse_switch,
            default=False,
        ),
    ]
    sampled: Annotated[
        bool | None,
        _measuring(None, "Play even where values could be exact.", parse_switch, default=False),
    ]


class OfOneRow(TypedDict, total=False):
    train_optimal: Annotated[Real, _measuring("V", "The best value in training.", read.number())]
    label: Annotated[str | None, _running("TEXT", "The agent's name in reports.")]


class Running(TypedDict, total=False):
    """Where and how the jobs run. None of it changes a number."""

    out: Annotated[PathLike | None, _running("DIR", "The run folder. Default: in runs/.")]
    workers: Annotated[
        SupportsIndex | None, _running("N", "Local processes. Default: one a core.", read.whole(1))
    ]
    scheduler: Annotated[str | None, _running("ADDRESS", "A Dask scheduler to run on instead.")]
    tensorboard: Annotated[bool | None, _running(None, "Write TensorBoard events.", parse_switch)]
    video: Annotated[
        bool | None, _running(None, "Film one episode, before and after.", parse_switch)
    ]


class Explaining(TypedDict, total=False):
    state: Annotated[
        str | Callable[["traits.Env"], Mapping[str, object]] | None,
        _environment("FUNCTION", "file.py:function, from the environment to named numbers."),
    ]
    steps: Annotated[
        Count | None, _measuring("N", "Transitions to probe. Default: 8000.", read.count(200))
    ]
    seed: Annotated[
        SupportsIndex | None, _measuring("S", "Of the episodes, or in a run.", read.whole(0))
    ]
    out: Annotated[PathLike | None, _running("DIR", "For the page and figures. Default: in runs/.")]


class Progress(TypedDict, total=False):
    progress: Annotated[bool | None, _running(None, "Show the progress.", parse_switch)]


# What each public call takes as `**options`. None stands for an option's default.


class LoadOptions(Loading, Cut, Head):
    pass


class ExportOptions(Loading, Cut, OneAgent, Env, Teacher):
    pass


class EvaluateOptions(LoadOptions, EnvironmentOptions, Valuing):
    pass


class DenoisingOptions(EvaluateOptions, Test, TestChanges):
    pass


class ExplainOptions(
    OneAgent, Encoders, LoadOptions, Observing, TrainChanges, TestChanges, Acting, Explaining
):
    pass


class _AnyRun(
    Loading, Head, Observing, TrainChanges, Masking, Measuring, OfOneRow, Running, Progress
):
    pass


class RowOptions(_AnyRun, TestChanges, Subject, Encoders, Teaching):
    """Those of `decompose` that never make it return several rows."""


class DecomposeOptions(RowOptions, Cut, Isolated):
    pass


class RunOptions(DecomposeOptions, Train, Test):
    pass


class SweepOptions(_AnyRun, Subject, Cut, EnvArguments):
    pass


class EncoderOptions(_AnyRun, Test, TestChanges, EnvironmentOptions, Teaching):
    """Those of `recognition_regret` that never make it return several rows."""


class RecognitionOptions(EncoderOptions, Cut):
    pass


def keys(options: type) -> list[str]:
    return list(options.__annotations__)
