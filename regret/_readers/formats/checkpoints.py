"""Files that hold a whole agent: regret's own, and modules that `torch.save` pickled."""

import safetensors

from regret._base.errors import InputError
from regret._readers import files
from regret._readers.formats import skrl_models
from regret._readers.given import Given
from regret._readers.request import Request


def claims(given: Given) -> bool:
    pickled = "data.pkl" in given.members or given.start.startswith(files.PICKLE)
    return pickled or files.is_safetensors(given.start)


def read(given: Given, request: Request) -> Given:
    path = given.path
    if files.is_safetensors(given.start):
        with files.reading(path, "a safetensors file"), safetensors.safe_open(path, "pt") as file:
            own = "regret" in (file.metadata() or {})
        if own and request.read_own is not None:
            return Given.of(request.read_own(path), given.label)
    saved = files.read_checkpoint(path, trust_pickle=request.trust_pickle)
    if not callable(saved):
        kind = "an skrl checkpoint, with" if skrl_models.is_checkpoint(saved) else "a file with"
        raise InputError(
            f"{path} is {kind} weights but not the network's code. Name the network's class and "
            f"pass the file beside it: file.py:Class --weights {path}"
        )
    return Given.of(saved, given.label)
