"""The repaired agent as one file that runs without regret."""

import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import SupportsIndex, Unpack

import torch
from torch import Tensor

from regret._agent import Agent, as_batch
from regret._api.inspection import warn
from regret._api.programs import FORMATS, Greedy, Inputs, proved_program
from regret._api.result import Change, Results, load_result, network_file
from regret._base.errors import InputError
from regret._base.modules import private_copy
from regret._base.record import Record
from regret._base.seeding import seeded
from regret._base.storage import read_record
from regret._base.types import Json, PathLike
from regret._base.written import parse_switch
from regret._environments.probe import probe
from regret._environments.source import resolve
from regret._method.planning.keywords import ExportOptions, keys
from regret._method.planning.options import check_names, parsed
from regret._method.recipe import restored, wrappers_of
from regret._method.work.outcomes import ORIGINAL
from regret._runs.ledger import check_unchanged, write_requested
from regret._spaces.actions import actions_from

_MOST_TRIED, _MOST_NUMBERS = 256, 500_000


def export(
    run_folder: PathLike,
    out: PathLike,
    *,
    seed: SupportsIndex | None = None,
    repaired: bool = False,
    **options: Unpack[ExportOptions],
) -> Path:
    """Write a run's frozen encoder, its best head and all preprocessing as one file.

    The file takes a float32 batch of raw observations and gives greedy actions for `env.step`.
    It is proved to act as the agent does before it is written.

    Args:
        run_folder: Of one split. A row of a sweep or a study has its own, in `rows/`.
        out: A file that ends in `.onnx` or `.pt2`.
        seed: Whose encoder and head. By default, the first seed's.
        repaired: Write the repaired encoder with the agent's own head instead.
        **options: What the folder cannot bring back, such as your own code: `agent`, `env`, and
            `weights`, `cut`, `obs_stats`, `prefilter` and `trust_pickle`, as for `load_agent`.

    Returns:
        The path that was written.
    """
    check_names(options, keys(ExportOptions))
    path, remarks = write_export(run_folder, out, {**options, "seed": seed, "repaired": repaired})
    warn(remarks)
    return path


def write_export(run_folder: PathLike, out: PathLike, options: Json) -> tuple[Path, list[str]]:
    """Also what the file's user must know."""
    path, given = Path(out).expanduser(), parsed(options)
    if (ending := path.suffix.lower()) not in FORMATS:
        raise InputError(f"The name of the file must end in .onnx or .pt2, but it is {out}.")
    repaired = parse_switch("repaired", given.pop("repaired", False))
    kind: Change = "repair" if repaired else "head"
    file = stored_network(Path(run_folder).expanduser(), kind, given.pop("seed", None))
    record = read_record(file)
    check_unchanged(file)
    run, samples = record.facts.get("recipe", {}), record.group("samples")
    with seeded(0, "export"), warnings.catch_warnings(action="ignore"):
        agent, sources, *_ = restored(file, record, given)
        agent = private_copy(agent).cpu().eval().requires_grad_(False)
        policy = Greedy(agent, actions_from(record.facts[kind]["actions"]), samples.get("order"))
        seen = samples["seen"].float() if samples else _probed(agent, given.get("env"))
        inputs = _inputs(policy, seen, masked=run.get("masked", False))
        content = proved_program(policy, inputs, ending)
    write_requested({path: content}, sources)
    return path, list(_remarks(agent, record, seen))


def stored_network(folder: Path, kind: Change, seed: int | None) -> Path:
    result = load_result(folder)
    folder = folder.parent if folder.is_file() else folder
    if isinstance(result, Results):
        rows = [folder / row.findings.folder for row in result]
        if len(rows) > 1:
            raise InputError(f"{folder} holds {len(rows)} splits. Name one, such as {rows[-1]}.")
        return stored_network(rows[0], kind, seed)
    return folder / network_file(kind, result._seed_with(kind, seed))


def _probed(agent: Agent, env: object) -> Tensor:
    if env is None:
        raise InputError(
            "This run folder is of format 1, which keeps no observations to prove the file on. "
            "Name its environment with --env."
        )
    return as_batch(probe(resolve(env), agent.recognition.wrap).observations)


@torch.no_grad()
def _inputs(policy: Greedy, seen: Tensor, *, masked: bool) -> Inputs:
    """The run's observations, and many more that take each entry from another of them."""
    count = min(max(_MOST_NUMBERS // seen[0].numel(), 2), _MOST_TRIED)
    mixed = seen.gather(0, torch.randint(len(seen), (count, *seen.shape[1:])))
    inputs = {"observations": (tried := torch.cat([seen, mixed]))}
    if policy.recognition.recurrent:
        state = torch.zeros_like(policy.recognition.initial_state(len(tried)))
        inputs["state"] = policy.output(tried.roll(1, 0), state)[1].contiguous()
    if masked:
        parts = [torch.rand(len(tried), size) for size in policy.actions.choices]
        inputs["mask"] = torch.cat([part >= part.amax(-1, True) / 2 for part in parts], -1)
    return inputs


def _remarks(agent: Agent, record: Record, seen: Tensor) -> Iterator[str]:
    run, head = record.facts.get("recipe", {}), record.facts.get("head", {})
    if "agent" not in record.facts and head.get("candidate") == ORIGINAL and "own_head" not in head:
        yield (
            "The agent's own head won, and a folder of format 1 or 2 cannot show that it is still "
            "the one that was measured. Run the command again to be sure."
        )
    if wrapping := run.get("wrappers", wrappers_of(agent)):
        yield (
            f"No file can hold a wrapper of the environment, so this one takes observations as "
            f"they come out of {', '.join(wrapping)}, in the shape {tuple(seen.shape[1:])}. Wrap "
            "the environment in the same way."
        )
    if isinstance(entries := run.get("entries"), list):
        yield (
            f"The file takes the entries {run.get('outline') or ', '.join(entries)} as one flat "
            "vector, in this order, with Discrete ones one-hot."
            + " Pictures have their channels where the agent's own had them."
            * bool(wrapping)
        )
    elif entries is not None:
        yield f"The file takes only the entry {entries} of each observation."
    if agent.recognition.recurrent:
        yield "Its second input and output is the memory, which starts each episode as zeros."
    if agent.recognition.takes_feedback:
        yield (
            "Before each call, write the previous action, one-hot if it is discrete, and then the "
            "previous reward into the last entries of the memory."
        )
    if run.get("masked"):
        yield "Its last input is the action mask: a batch of booleans, true where allowed."
    if run.get("greedy") is False:
        value = "V_retrained" if head else "the repair"
        yield (
            f"The file acts greedily, but {value} was measured with sampled actions, so their "
            "returns may differ. Measure with --actions greedy to get the file's."
        )
