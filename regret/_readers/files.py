"""Reading checkpoint files: bounded in size, and without running their code."""

import argparse
import io
import pickle
import warnings
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from torch.torch_version import TorchVersion

from regret._base.errors import InputError, describe, unknown
from regret._base.types import PathLike
from regret._readers.whole_modules import Classes, allowed, trusting

MAX_BYTES = 2 * 2**30
"""The limit on a file, and on what an archive unpacks to."""
_MAX_RATIO = 100  # Weights hardly compress; more than this in a large member is a zip bomb.
_LARGE = 64 * 2**20
ZIP, PICKLE = b"PK\x03\x04", b"\x80"


def existing_file(given: PathLike) -> Path:
    """The path of a file that is there, is not empty and is within the limit."""
    path = Path(given).expanduser()
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name the file in it.")
    if not path.is_file():
        siblings = [each.name for each in path.parent.glob("*") if each.is_file()]
        raise unknown("file", path.name, siblings, f"Looked in {path.parent.resolve()}.")
    if (size := path.stat().st_size) == 0:
        raise InputError(f"{path} is empty. Save or download it again.")
    if size > MAX_BYTES:
        raise _too_large(path, f"is {size:,} bytes long")
    if first_bytes(path).startswith(b"version https://git-lfs"):
        raise InputError(f"{path} is only a Git LFS pointer. Fetch the file with git lfs pull.")
    return path


def first_bytes(path: Path) -> bytes:
    with reading(path, "a file"), path.open("rb") as file:
        return file.read(64)


def members(path: Path) -> frozenset[str]:
    """The names of the files in an archive, without their folders."""
    with archive(path, path) as opened:
        return frozenset(member.rpartition("/")[2] for member in opened.namelist())


def is_safetensors(start: bytes) -> bool:
    return start[8:9] == b"{" and start[4:8] == bytes(4)


@contextmanager
def reading(name: object, kind: str) -> Iterator[None]:
    """Turn a parser's failure into a message."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise InputError(
            f"{name} cannot be read as {kind} ({describe(error).splitlines()[0][:200]}). It may "
            "be cut short, damaged or of another kind: save or download it again."
        ) from error


@contextmanager
def archive(file: Path | bytes, name: object) -> Iterator[zipfile.ZipFile]:
    """A zip file whose declared sizes, which zipfile enforces, are within the limit."""
    source = io.BytesIO(file) if isinstance(file, bytes) else file
    with reading(name, "an archive"), zipfile.ZipFile(source) as opened:
        if (size := sum(member.file_size for member in opened.infolist())) > MAX_BYTES:
            raise _too_large(name, f"unpacks to {size:,} bytes")
        for member in opened.infolist():
            if member.file_size > max(_LARGE, _MAX_RATIO * member.compress_size):
                raise InputError(
                    f"{name} holds {member.filename}, which unpacks to {member.file_size:,} "
                    f"bytes: past the limit of {_MAX_RATIO} times its packed size, as trained "
                    "weights never are. Check where the file came from."
                )
        yield opened


def read_checkpoint(
    given: PathLike, *, trust_pickle: bool, classes: Classes | None = None
) -> object:
    """What a safetensors or `torch.save` file holds."""
    path = existing_file(given)
    if is_safetensors(first_bytes(path)):
        with reading(path, "a safetensors file"):
            return safetensors.torch.load_file(path)
    with reading(path, "a PyTorch checkpoint"):
        return load_torch(path.read_bytes(), path, trust_pickle=trust_pickle, classes=classes)


def load_torch(
    content: bytes, name: object, *, trust_pickle: bool, classes: Classes | None = None
) -> object:
    """What `torch.save` wrote: tensors and plain values only, unless the user trusts the file.

    Args:
        classes: Those of the user's script. With them, the file may hold a whole module.
    """
    if content.startswith(ZIP):
        with archive(content, name) as opened:
            members = [member.rpartition("/")[2] for member in opened.namelist()]
        # torch.load would hand TorchScript on to another loader.
        if "data.pkl" not in members or "constants.pkl" in members:
            raise _not_a_checkpoint(name)
    elif not content.startswith(PICKLE):
        raise _not_a_checkpoint(name)
    with reading(name, "a PyTorch checkpoint"), warnings.catch_warnings(action="ignore"):
        if trust_pickle:
            return torch.load(
                io.BytesIO(content), "cpu", trusting(classes or {}), weights_only=False
            )
        layers = allowed(content, classes) if classes and content.startswith(ZIP) else ()
        with torch.serialization.safe_globals([*_plain_values(), *_older_names(), *layers]):
            try:
                return torch.load(io.BytesIO(content), "cpu", weights_only=True)
            except pickle.UnpicklingError as error:
                raise untrusted(name, "objects other than tensors") from error


def untrusted(name: object, holds: str) -> InputError:
    return InputError(
        f"{name} holds {holds}. Reading that takes unrestricted unpickling, which can run any "
        "code on this machine. If you trust whoever made the file, pass --trust-pickle."
    )


def _plain_values() -> list[Callable[..., object]]:
    """What scripts save beside their weights, such as a best score or their arguments."""
    dtypes = {type(np.dtype(code)) for code in "?" + np.typecodes["AllInteger"] + "efdU"}
    return [argparse.Namespace, TorchVersion, np.ndarray, np.dtype, *_rebuilders(), *dtypes]


def _rebuilders() -> list[Callable[..., object]]:
    """The functions by which NumPy pickles a scalar and an array."""
    reduced = (np.float64().__reduce__()[0], np.empty(0).__reduce__()[0])
    return [function for function in reduced if callable(function)]


def _older_names() -> list[tuple[Callable[..., object], str]]:
    """The same, as NumPy 1 named them."""
    return [(function, f"numpy.core.multiarray.{function.__name__}") for function in _rebuilders()]


def _not_a_checkpoint(name: object) -> InputError:
    return InputError(
        f"{name} is not a PyTorch or safetensors checkpoint. Write one with "
        "torch.save(model.state_dict(), path)."
    )


def _too_large(name: object, size: str) -> InputError:
    return InputError(
        f"{name} {size}, past the limit of {MAX_BYTES // 2**30} GiB. Save the weights without "
        "optimiser state or replay buffer, or load the model yourself and pass it in Python."
    )
