import base64
import io
import json
import pickle
import zipfile

import pytest
import torch
from readers.helpers import Payload, cartpole
from stable_baselines3 import PPO
from torch import nn

from regret._base.errors import InputError
from regret._readers import files, load


def saved(value, save=torch.save):
    save(value, buffer := io.BytesIO())
    return buffer.getvalue()


def changed(archive, ending, content):
    """A zip with other content in one member."""
    with zipfile.ZipFile(io.BytesIO(archive)) as old:
        members = {name: old.read(name) for name in old.namelist()}
    (name,) = (name for name in members if name.endswith(ending))
    members[name] = content(members[name]) if callable(content) else content
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as new:
        for name, member in members.items():
            new.writestr(name, member)
    return buffer.getvalue()


@pytest.fixture(scope="module")
def sb3_zip():
    return saved(PPO("MlpPolicy", cartpole()), PPO.save)


@pytest.fixture
def file_of(tmp_path):
    def write(content, name="file"):
        (tmp_path / name).write_bytes(content)
        return tmp_path / name

    return write


@pytest.mark.parametrize("role", ["source", "weights", "obs_stats"])
@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (saved({"weight": torch.zeros(9)})[:200], "cut short"),
        (b"\x40" + bytes(7) + b'{"weight":', "cut short|of another kind"),
        (b"episode,return\n1,20\n", "is not a|of another kind"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (saved([1, 2]), "weights but not|no state dict|no observation statistics"),
    ],
    ids=["empty", "zip", "safetensors", "text", "lfs", "list"],
)
def test_damaged_and_wrong_files_get_a_message(content, message, role, file_of):
    with pytest.raises(InputError, match=message):
        load(**{"source": nn.Linear(4, 2), role: file_of(content)})


def test_missing_files_and_empty_folders_get_a_message(file_of, tmp_path):
    with pytest.raises(InputError, match="holds neither"):
        load(tmp_path)
    file_of(b"x", "agent.zip")
    with pytest.raises(InputError, match=r"Did you mean agent\.zip"):
        load(tmp_path / "agnet.zip")


@pytest.mark.parametrize(
    ("member", "content", "message"),
    [
        ("data", b"{", "cut short"),
        ("data", b"{}", "damaged"),
        ("policy.pth", b"", "not a PyTorch"),
        ("policy.pth", saved({"other": torch.zeros(1)}), "do not fit"),
    ],
    ids=["json", "settings", "empty", "mismatch"],
)
def test_damage_inside_an_sb3_zip(member, content, message, sb3_zip, file_of):
    with pytest.raises(InputError, match=message):
        load(file_of(changed(sb3_zip, member, content)))


@pytest.mark.parametrize(
    "place",
    ["source", "weights", "obs_stats", "policy.pth", "policy_kwargs", "action_space", "pt2"],
)
def test_a_pickle_that_would_run_code_is_refused_unrun(place, sb3_zip, file_of, tmp_path):
    payload = Payload(tmp_path / "ran")
    if place in ("source", "weights", "obs_stats"):
        content = pickle.dumps(payload) if place == "obs_stats" else saved(payload)
    elif place == "policy.pth":
        content = changed(sb3_zip, place, saved(payload))
    elif place == "pt2":
        program = torch.export.export(nn.Linear(4, 2), (torch.zeros(1, 4),))
        content = changed(saved(program, torch.export.save), "inputs/model.pt", saved(payload))
    else:
        entry = {place: {":serialized:": base64.b64encode(pickle.dumps(payload)).decode()}}
        content = changed(sb3_zip, "data", lambda data: json.dumps(json.loads(data) | entry))
    role = place if place in ("weights", "obs_stats") else "source"
    with pytest.raises(InputError, match=r"can run any code.*--trust-pickle"):
        load(**{"source": nn.Linear(4, 2), role: file_of(content)})
    assert not (tmp_path / "ran").exists()


def test_a_whole_pickled_module_loads_once_trusted(file_of):
    model = nn.Sequential(nn.Linear(4, 8), nn.Linear(8, 2))
    agent = load(file_of(saved(model)), trust_pickle=True)
    assert torch.equal(agent(torch.ones(1, 4)), model(torch.ones(1, 4)))


def test_sizes_are_limited_before_anything_is_unpacked(sb3_zip, file_of, monkeypatch):
    bomb = file_of(changed(sb3_zip, "policy.pth", bytes(65 * 2**20)))
    monkeypatch.setattr(zipfile.ZipFile, "open", None)
    with pytest.raises(InputError, match="100 times its packed size"):
        load(bomb)
    monkeypatch.setattr(files, "MAX_BYTES", 2**20)
    with pytest.raises(InputError, match=r"unpacks to .* past the limit"):
        load(bomb)
    with pytest.raises(InputError, match="bytes long, past the limit"):
        load(file_of(bytes(2**20 + 1)))
