"""Encoders saved as programs: torch.export, TorchScript and ONNX."""

import importlib
import io
import json
import re
import warnings
import zipfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from regret._base.errors import InputError, describe, import_extra
from regret._readers import files, nests, weights
from regret._readers.given import Given
from regret._readers.policy import Policy
from regret._readers.request import Request

EXPORT, TORCHSCRIPT, ONNX = "torch.export", "TorchScript", "ONNX"

_Runner = tuple[Callable[[Tensor], object], int | None]
"""A function of a batch, and the one batch size that it accepts, if it is so limited."""
_HARMLESS = re.compile(
    r"([^/]+/)?(archive_format|archive_version|byteorder|version|\.data/(version|serialization_id)"
    r"|serialized_exported_program\.json|models/[^/]+\.json|data/\w+/[^/]+_config\.json"
    r"|extra(_files)?/.+)"
)
_ONNX_TYPES = {"tensor(float)": "float32", "tensor(double)": "float64"}


class Program(nn.Module):
    """Keeps a program as bytes, which can be copied and pickled, and runs it on the CPU."""

    def __init__(self, kind: str, content: bytes) -> None:
        super().__init__()
        self.kind, self.content = kind, content
        self._runner: _Runner | None = None

    def __getstate__(self) -> dict[str, object]:
        return {**self.__dict__, "_runner": None}

    def regret_key(self) -> bytes:
        return self.content

    def opened(self) -> _Runner:
        if self._runner is None:
            with warnings.catch_warnings(action="ignore"):
                self._runner = _OPENERS[self.kind](self.content)
        return self._runner

    @torch.no_grad()
    def forward(self, observations: Tensor) -> Tensor:
        run, rows = self.opened()
        outputs = []
        for batch in observations.cpu().split(rows or len(observations)):
            padding = batch[-1:].expand((rows or len(batch)) - len(batch), *batch.shape[1:])
            outputs.append(
                torch.as_tensor(nests.leaves(run(torch.cat([batch, padding])))[0])[: len(batch)]
            )
        return torch.cat(outputs).to(observations.device)


def claims(given: Given) -> bool:
    return _kind_of(given) is not None


def read(given: Given, request: Request) -> Policy:
    kind = _kind_of(given)
    assert kind is not None
    if given.name:
        policy = _from_file(given.path, kind, trust_pickle=request.trust_pickle)
    else:
        policy = _from_live(given.value, kind)
    return weights.as_it_is(policy, request)


def _kind_of(given: Given) -> str | None:
    archived = given.members & {"archive_format", "serialized_exported_program.json"}
    if archived or isinstance(given.value, torch.export.ExportedProgram):
        return EXPORT
    if "constants.pkl" in given.members or isinstance(given.value, torch.jit.ScriptModule):
        return TORCHSCRIPT
    return ONNX if given.start and given.path.suffix.lower() == ".onnx" else None


def _from_file(path: Path, kind: str, *, trust_pickle: bool) -> Policy:
    if kind == EXPORT and not trust_pickle:
        with files.archive(path, path) as archive:
            _refuse_pickled_code(archive, path)
    content = path.read_bytes()
    if kind == ONNX and b"location" in content:  # How a tensor names the file that holds it.
        content = _with_external_data(path)
    with files.reading(path, f"an encoder in the {kind} format"):
        return _policy(kind, content, path.stem)


def _with_external_data(path: Path) -> bytes:
    """The model with its weights inside, from the files beside it."""
    onnx = import_extra("onnx", "onnx", "Loading an ONNX encoder with external data")
    try:
        return bytes(onnx.load(path, "protobuf").SerializeToString())
    except Exception as error:
        raise InputError(
            f"{path} cannot be read with its external data ({describe(error)[:200]}). Keep the "
            "data file beside it, under the name that it was exported with."
        ) from error


def _from_live(program: object, kind: str) -> Policy:
    """A ScriptModule or an ExportedProgram, neither of which can be pickled as it is."""
    saved = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        if isinstance(program, torch.export.ExportedProgram):
            torch.export.save(program, saved)
        else:
            torch.jit.save(program, saved)
    return _policy(kind, saved.getvalue(), kind)


def _policy(kind: str, content: bytes, label: str) -> Policy:
    program = Program(kind, content)
    program.opened()
    return Policy(kind=kind, model=program, opaque=True, label=label)


def _refuse_pickled_code(archive: zipfile.ZipFile, path: Path) -> None:
    """torch.export.load unpickles freely, so every pickle in it must first pass a strict load."""
    pickled, raw = {name for name in archive.namelist() if name.endswith(".pt")}, set[str]()
    for name in archive.namelist():
        folder, _, file = name.rpartition("/")
        if "aotinductor" in folder or "_obj_" in file:
            raise files.untrusted(path, "compiled code or custom objects")
        if file.endswith("_config.json"):
            for entry in json.loads(archive.read(name))["config"].values():
                (pickled if entry["use_pickle"] else raw).add(f"{folder}/{entry['path_name']}")
    # The layout is torch's own affair, so what is not known to be harmless is not trusted.
    for name in set(archive.namelist()) - pickled - raw:
        if not _HARMLESS.fullmatch(name):
            raise files.untrusted(path, f"{name}, which is not a part that regret knows")
    for name in pickled:
        if content := archive.read(name):
            files.load_torch(content, path, trust_pickle=False)


def _open_export(content: bytes) -> _Runner:
    passes = importlib.import_module("torch.export.passes")
    program = passes.move_to_device_pass(torch.export.load(io.BytesIO(content)), "cpu")
    names = program.graph_signature.user_inputs
    _check_one_input(len(names))
    for node in program.graph.nodes:
        arguments = node.target._schema.arguments if str(node.target).startswith("aten.") else ()
        given = dict(zip((argument.name for argument in arguments), node.args, strict=False))
        if given.get("training") is True or given.get("train") is True:
            raise InputError(
                "The encoder was exported in training mode, so its dropout or batch statistics "
                "cannot be frozen. Call model.eval() and export it again."
            )
    example = next(node for node in program.graph.nodes if node.name == names[0]).meta["val"]
    module, rows = program.module(check_guards=False), example.shape[0]
    return lambda batch: module(batch.to(example.dtype)), rows if isinstance(rows, int) else None


def _open_torchscript(content: bytes) -> _Runner:
    return torch.jit.load(io.BytesIO(content), "cpu").eval().float(), None


def _open_onnx(content: bytes) -> _Runner:
    runtime = import_extra("onnxruntime", "onnx", "Loading an ONNX encoder")
    options = runtime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    session = runtime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
    _check_one_input(len(session.get_inputs()))
    (given,) = session.get_inputs()
    dtype = np.dtype(_ONNX_TYPES.get(given.type, given.type.removeprefix("tensor(")[:-1]))
    rows = given.shape[0] if given.shape and isinstance(given.shape[0], int) else None
    return lambda batch: session.run(None, {given.name: batch.numpy().astype(dtype)}), rows


def _check_one_input(count: int) -> None:
    if count != 1:
        raise InputError(
            f"The exported encoder takes {count} inputs, but it must take only a batch of "
            "observations. For a recurrent encoder, name its class instead."
        )


_OPENERS = {EXPORT: _open_export, TORCHSCRIPT: _open_torchscript, ONNX: _open_onnx}
