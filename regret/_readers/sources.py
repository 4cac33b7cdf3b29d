"""Telling what kind of source the user gave."""

from torch import nn

from regret._base.errors import InputError
from regret._readers import files
from regret._readers.formats import (
    agents,
    checkpoints,
    exported,
    hub,
    modules,
    scripts,
    skrl_models,
)
from regret._readers.formats.sb3 import reader as sb3
from regret._readers.given import Given, Reader
from regret._readers.policy import Policy
from regret._readers.request import Request

READERS: tuple[Reader, ...] = (
    hub,
    scripts,
    sb3,
    exported,
    checkpoints,
    skrl_models,
    agents,
    modules,
)
"""The first that claims a source reads it, so the particular come before the general."""

_KINDS = (
    "Give a Stable-Baselines3 zip or RL Zoo folder, file.py:Class with --weights, a torch.export, "
    "TorchScript or ONNX file, or hf:NAME."
)


def read(source: object, request: Request) -> Policy:
    """The policy in a path, a name or a live object."""
    found: Policy | Given = Given.of(source)
    while isinstance(found, Given):
        reader = reader_of(found)
        names_outputs = reader is modules and isinstance(found.value, nn.Module)
        found = reader.read(found, request)
    if request.outputs and not names_outputs:
        raise InputError(
            f"--outputs says what a torch module's forward returns, but {found.label} is of the "
            f"kind {found.kind!r}. Leave it out."
        )
    return found


def reader_of(given: Given) -> Reader:
    for reader in READERS:
        if reader.claims(given):
            return reader
    if not given.name:
        kind = type(given.value).__name__
        raise InputError(f"An object of the type {kind} is not an agent. {_KINDS}")
    if (path := files.existing_file(given.path)).suffix == ".py":
        raise InputError(f"{path} is a script. Name the class in it, as in {path}:Agent.")
    raise InputError(f"{path} is not an agent or an encoder of a known kind. {_KINDS}")
