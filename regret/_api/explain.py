"""`regret.explain`: what the encoder lost, and at which layer."""

import copy
import html
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from torch import nn

from regret._api.finished_split import FinishedSplit
from regret._api.inspection import _prepared
from regret._base.errors import InputError, unknown
from regret._base.names import label_of, load_attribute, one_or_many
from regret._base.paths import without_paths
from regret._base.seeding import seeded
from regret._base.storage import to_json
from regret._base.types import Array, Json, PathLike
from regret._base.version import FORMAT
from regret._explain import COPIES, FULL, Sample, collect, explain_sample
from regret._learning.blueprint import Subject
from regret._method.planning.keywords import Environment, ExplainOptions, LoadOptions, keys
from regret._method.planning.options import check_names, parsed
from regret._pairs.state import StateFunction
from regret._report import FIGURE_FORMATS, figure_bytes
from regret._report.explanation_documents import render
from regret._runs.devices import check_device
from regret._runs.ledger import write_requested
from regret._spaces.actions import actions_of

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

STEPS = 8_000
_FILES = (
    *("explanation.html", "explanation.json", "probes.csv"),
    *(
        f"{name}.{kind}"
        for name in ("probes", "drift", "map", "saliency", "confused")
        for kind in FIGURE_FORMATS
    ),
)


class Explanation:
    """What `explain` found. docs/explain.md lists the keys of `to_dict()`."""

    def __init__(self, facts: Json, pictures: Mapping[str, Array]) -> None:
        self._facts, self._pictures = without_paths(facts), pictures

    @property
    def sentence(self) -> str:
        """What is lost and where, as in "ball_y is lost at conv2"."""
        return str(self._facts["sentence"])

    @property
    def lost(self) -> dict[str, str]:
        """Each variable that the shift takes from the features, and its first layer without it."""
        variables = self._facts["variables"]
        return {each["variable"]: each["layer"] for each in variables if each["status"] == "lost"}

    def to_dict(self) -> Json:
        """What `explanation.json` holds."""
        return copy.deepcopy(self._facts)

    def to_frame(self) -> "pd.DataFrame":
        """A row for each variable at each layer."""
        import pandas as pd

        return pd.DataFrame(self._facts["probes"])

    def plot(self, kind: str = "probes") -> "Figure":
        """A matplotlib figure: `probes`, `drift`, or for pictures `map`, `saliency`, `confused`."""
        from regret._report.explanation_figures import figures

        if kind not in (kinds := figures(self._facts, self._pictures)):
            raise unknown("figure of this explanation,", kind, kinds)
        return kinds[kind]()

    def table(self, format: str = "text") -> str:
        """The report as `text`, `markdown`, `csv`, `latex` or `html`."""
        return render(self._facts, self._pictures, format)

    def __str__(self) -> str:
        return self.table()

    __repr__ = __str__

    def _repr_html_(self) -> str:
        """The page, in a frame so that its style stays out of the notebook's."""
        page = html.escape(self.table("html"))
        return f'<iframe srcdoc="{page}" style="width: 100%; height: 40rem; border: 0"></iframe>'

    def _files(self) -> Iterator[tuple[str, bytes | str]]:
        from regret._report.explanation_figures import figures

        for name, draw in figures(self._facts, self._pictures).items():
            figure = draw()
            yield from ((f"{name}.{kind}", figure_bytes(figure, kind)) for kind in FIGURE_FORMATS)
        yield "probes.csv", self.table("csv")
        yield "explanation.html", self.table("html")
        yield "explanation.json", to_json(self._facts)


def explain(
    train: Environment | PathLike | None = None,
    test: Environment | None = None,
    *,
    run: PathLike | None = None,
    **options: Unpack[ExplainOptions],
) -> Explanation:
    """Probe each layer of an encoder for the true state, in training and in the test.

    It trains no policy, and takes seconds for vectors and about a minute for pictures.

    Args:
        train: An environment's name, a function with no arguments that builds one, or the folder
            of a finished split. An RL Zoo folder as `agent` names its own.
        test: The shifted environment. Or give `test_shift`, or neither to look at `train` alone.
        run: The split's folder, where `train` is needed too because it names your own code.
        **options: `agent`, or an `encoder` with no head; `state`, a function from the environment
            to named numbers; `out`, a folder for the page and the figures; and the command line's
            other options, with underscores.

    Raises:
        InputError: A mistake in the input, found before anything is collected.
    """
    check_names(options, keys(ExplainOptions))
    given = parsed({**options, "test": test})
    if run is None and isinstance(train, str | os.PathLike) and _is_a_folder(train):
        run, train = train, None
    folder = None if run is None else Path(run).expanduser()
    if (out := given.pop("out", None)) is not None:
        out = _writable(Path(out).expanduser())
        write_requested({out / name: "" for name in _FILES}, of_run=folder, dry_run=True)
    given |= {} if train is None else {"train": train}
    found = _explain_agent(given) if folder is None else _explain_run(folder, given)
    if out is not None:
        write_requested({out / name: content for name, content in found._files()}, of_run=folder)
    return found


def _is_a_folder(name: PathLike) -> bool:
    """A folder that only shares an environment's name holds no result."""
    return not isinstance(name, str) or Path(name, "result.json").expanduser().is_file()


def _explain_run(folder: Path, given: Json) -> Explanation:
    """From the run's own pairs, unless it has none or the user asks for other observations."""
    loading = {name: given.pop(name) for name in ("agent", *keys(LoadOptions)) if name in given}
    if encoders := one_or_many(given.pop("encoder", None)):
        loading["agent"] = encoders[0]
    loading |= {"env": given["train"]} if "train" in given else {}
    split = FinishedSplit(folder, given.pop("seed", None), loading)
    settings, device = split.settings, str(given.get("device", "cpu"))
    if given.keys() - {"device", "train"} or not (pairs := split.pairs()):
        return _explain_agent(split.options(given), settings.agent)
    check_device(device)
    agent, sample = (
        Subject(split.agent).frozen(None, device),
        Sample.of(pairs, FULL.moments, device),
    )
    with seeded(split.seed, "explain"):
        facts, pictures = explain_sample(agent, split.actions, sample, FULL)
    return _explanation(facts, pictures, settings.agent, settings.train, settings.test, split.seed)


def _explain_agent(given: Json, label: str | None = None) -> Explanation:
    steps, state = given.pop("steps", None) or STEPS, _state_function(given.pop("state", None))
    agent, encoders = given.pop("agent", None), one_or_many(given.pop("encoder", None))
    if len(sources := [*encoders, *([] if agent is None else [agent])]) > 1:
        raise InputError("An explanation is of one network. Give one --agent or one --encoder.")
    if not sources and not given.get("prefilter"):
        raise InputError("Name what to explain: an --agent, an --encoder, or a run's folder.")
    source, only = (sources or [nn.Identity()])[0], agent is None
    ready = _prepared(source, None, given, COPIES, encoder_only=only, may_lack_head=True)
    task, other, probe = ready.task, ready.other, ready.probed.probe
    actions = actions_of(probe.action_space, task.source.label)
    with seeded(task.seed, "explain"):
        sample = collect(ready.agent, task, other, steps, FULL.moments, state)
        facts, pictures = explain_sample(ready.agent, actions, sample, FULL, probe.traits.draw)
    facts |= {"notes": [*facts["notes"], *ready.notes], "warnings": ready.warnings}
    label = label or " + ".join(map(label_of, [*one_or_many(given.get("prefilter")), *sources]))
    return _explanation(
        facts, pictures, label, task.source.label, other.source.label if other else None, task.seed
    )


def _explanation(
    facts: Json, pictures: Mapping[str, Array], agent: str, train: str, test: str | None, seed: int
) -> Explanation:
    settings = {"agent": agent, "train": train, "test": test, "seed": seed}
    whole = {"format": FORMAT, **facts, "warnings": facts.get("warnings", []), "settings": settings}
    return Explanation(whole, pictures)


def _state_function(given: object) -> StateFunction | None:
    function = load_attribute(given) if isinstance(given, str) else given
    if function is not None and not callable(function):
        raise InputError(f"--state takes a function, as in file.py:read_state, not {given!r}.")
    return function


def _writable(folder: Path) -> Path:
    nearest = next(each for each in (folder, *folder.absolute().parents) if each.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise InputError(f"Could not write in {folder}. Choose another --out.")
    return folder
