"""Records as safetensors files, and writes that happen whole or not at all.

torch is imported where it is needed, so that a finished run can be shown without it.
"""

import hashlib
import json
import os
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from regret._base.types import Json
from regret._base.version import FORMAT, Corrupt, check_format

if TYPE_CHECKING:
    from torch import Tensor

    from regret._base.record import Record

UNFINISHED = ".regret-draft"


def write_atomically(path: Path, content: bytes | str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}{UNFINISHED}")
    try:
        with draft.open("wb") as file:
            file.write(as_bytes(content))
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def as_bytes(content: bytes | str) -> bytes:
    return content.encode(errors="backslashreplace") if isinstance(content, str) else content


def read_json(path: Path) -> Json:
    """Empty where the file is missing or holds no JSON object."""
    with suppress(OSError, ValueError):
        if isinstance(data := json.loads(path.read_bytes()), dict):
            return data
    return {}


def to_json(data: object) -> str:
    return json.dumps(data, indent=1, allow_nan=False) + "\n"


def raw_bytes(tensor: "Tensor") -> memoryview:
    import torch

    flat = tensor.detach().cpu().to_dense().contiguous().reshape(-1)
    # With under two elements, a tensor counts as contiguous whatever its stride.
    return flat.as_strided(flat.shape, (1,)).view(torch.uint8).numpy().data


def checksum(record: "Record") -> str:
    digest = hashlib.sha256(json.dumps(record.facts, sort_keys=True).encode())
    for name, tensor in sorted(record.tensors.items()):
        digest.update(f"{name} {tensor.dtype} {list(tensor.shape)}".encode())
        digest.update(raw_bytes(tensor))
    return digest.hexdigest()


def encode(record: "Record") -> bytes:
    import safetensors.torch

    header = {"format": FORMAT, "checksum": checksum(record), "facts": record.facts}
    return safetensors.torch.save(record.tensors, {"regret": json.dumps(header)})


def read_record(path: Path) -> "Record":
    import safetensors.torch

    from regret._base.record import Record

    try:
        content = path.read_bytes()
    except OSError as error:
        raise Corrupt(f"Could not read {path} ({error.strerror}).") from error
    try:
        tensors = safetensors.torch.load(content)
        contents = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])
        header = json.loads(contents["__metadata__"]["regret"])
        format, record = header["format"], Record(header["facts"], tensors)
    except Exception as error:
        raise Corrupt(f"{path} is damaged, or was not written by regret ({error}).") from error
    check_format(format, path)
    if header.get("checksum") != checksum(record):
        raise Corrupt(f"{path} is damaged: its content does not match its checksum.")
    return record
