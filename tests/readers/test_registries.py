"""What every reader, and every family of SB3 policies, must do."""

import importlib

import numpy as np
import pytest
import sb3_contrib
import stable_baselines3
import torch
from readers import scripts
from readers.helpers import assert_close, cartpole, observations, pendulum, proved
from skrl.utils.model_instantiators.torch import categorical_model

from regret._agent import Agent
from regret._readers.formats.sb3.families import FAMILIES
from regret._readers.given import Given
from regret._readers.sources import READERS, reader_of

pytestmark = pytest.mark.filterwarnings("ignore:.*torch.jit:DeprecationWarning")


def pickled(folder):
    torch.save(scripts.mlp(4, 8, 2), folder / "whole.pt")
    return folder / "whole.pt"


def skrl_model(_):
    spaces = {name: getattr(cartpole(), name) for name in ("observation_space", "action_space")}
    network = [{"name": "net", "input": "OBSERVATIONS", "layers": [8], "activations": "elu"}]
    model = categorical_model(**spaces, device="cpu", network=network, output="ACTIONS")
    model.init_state_dict(role="policy")
    return model


SOURCES = {
    "hub": lambda _: "hf:owner/model",
    "scripts": lambda _: f"{scripts.__file__}:QNetwork",
    "reader": lambda _: stable_baselines3.A2C("MlpPolicy", cartpole()),
    "exported": lambda _: torch.jit.script(scripts.mlp(4, 8, 2)),
    "checkpoints": pickled,
    "skrl_models": skrl_model,
    "agents": lambda _: Agent(scripts.mlp(4, 8, 6), scripts.mlp(6, 5, 2)),
    "modules": lambda _: scripts.mlp(4, 8, 2),
}


@pytest.mark.parametrize("reader", READERS, ids=lambda reader: reader.__name__.split(".")[-1])
def test_a_reader_gets_its_own_kind_and_gives_an_agent_that_travels(reader, tmp_path):
    source = SOURCES[reader.__name__.split(".")[-1]](tmp_path)
    (tmp_path / "log.csv").write_text("episode,return\n")
    assert not any(reader.claims(Given.of(x)) for x in (3, tmp_path / "log.csv", tmp_path / "no"))
    assert reader_of(Given.of(source)) is reader
    if source != "hf:owner/model":  # test_encoders.py builds one.
        one, two = (proved(source, cartpole, trust_pickle=True) for _ in range(2))
        assert_close(one(observations(cartpole)), two(observations(cartpole)))


@pytest.mark.parametrize(
    ("family", "name"), [(family, name) for family in FAMILIES for name in family.algorithms]
)
def test_a_family_names_real_classes_and_acts_as_its_library_does(family, name, tmp_path):
    base, *others = (getattr(importlib.import_module(family.module), n) for n in family.classes)
    assert all(issubclass(other, base) for other in others)
    algorithm = getattr(stable_baselines3, name, None) or getattr(sb3_contrib, name)
    make_env = cartpole if family.scores else pendulum
    model, seen = algorithm(base, make_env(), seed=0), observations(make_env)
    model.save(tmp_path / "model")
    agent = proved(tmp_path / "model", make_env)
    assert agent._origin["algorithm"] == name
    output = agent(seen).detach()
    expected = model.predict(seen.numpy(), deterministic=True)[0]
    np.testing.assert_allclose(output.argmax(-1) if family.scores else output, expected, atol=1e-5)
