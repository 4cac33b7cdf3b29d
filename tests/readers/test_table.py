"""The table of libraries, algorithms and spaces in docs/agents.md is true."""

import itertools
from functools import partial
from pathlib import Path

import pytest
import sb3_contrib
import stable_baselines3
from gymnasium import spaces
from readers import scripts
from readers.helpers import Pictures, Recorder, proved
from skrl.utils.model_instantiators import torch as skrl_models

from regret._environments.source import resolve
from regret._method.planning.checks import acts_greedily
from regret._readers.formats.sb3.families import FAMILIES

SPACES = {
    "Box": spaces.Box(-2, 2, (1,)),
    "Discrete": spaces.Discrete(2),
    "MultiDiscrete": spaces.MultiDiscrete([2, 3]),
    "MultiBinary": spaces.MultiBinary(3),
    "Dict": spaces.Dict([("b", spaces.Box(-1, 1, (2,))), ("a", spaces.Box(3, 4, (1,)))]),
}
# The class, and the shape of its observations.
CLEANRL = {
    ("PPO", "Box"): (scripts.GaussianAgent, 3),
    ("PPO", "MultiDiscrete"): (scripts.TwoChoices, 4),
    ("PPO with LSTM", "Discrete"): (scripts.LstmAgent, 4),
    ("SAC", "Box"): (scripts.SquashedActor, 3),
    ("TD3", "Box"): (scripts.DeterministicActor, 3),
    ("DDPG", "Box"): (scripts.DeterministicActor, 3),
    ("DQN", "Discrete"): (scripts.QNetwork, 4),
    ("PQN", "Discrete"): (scripts.QNetwork, 4),
    ("C51", "Discrete"): (scripts.Distributional, 4),
    ("Rainbow", "Discrete"): (f"{scripts.__file__}:Dueling:n_atoms=3,v_min=0,v_max=1", 4),
    ("PQN with LSTM", "Discrete"): (scripts.RecurrentQ, 4),
}


def rows():
    text = (Path(__file__).parents[2] / "docs" / "agents.md").read_text(encoding="utf-8")
    for line in text.partition("| Default mode |\n")[2].partition("\n\n")[0].splitlines()[1:]:
        library, names, seen, acted, mode = (cell.strip() for cell in line.strip("|").split("|"))
        for name in names.split(", "):
            yield pytest.param(library, name, seen.split(", "), acted.split(", "), mode, id=name)


def from_sb3(library, name, seen, acted, folder):
    make_env = partial(Recorder, SPACES[seen], SPACES[acted])
    algorithm = getattr(stable_baselines3 if library == "Stable-Baselines3" else sb3_contrib, name)
    policy = f"{'MultiInput' if seen == 'Dict' else 'Mlp'}{'Lstm' * ('Recurrent' in name)}Policy"
    network = {"net_arch": [4]} | ({"lstm_hidden_size": 4} if "Lstm" in policy else {})
    small = {"buffer_size": 1} if hasattr(algorithm, "load_replay_buffer") else {}
    algorithm(policy, make_env(), policy_kwargs=network, seed=0, **small).save(folder / "model")
    return folder / "model.zip", make_env


def from_cleanrl(_, name, seen, acted, folder):
    if (name, acted) == ("PPO", "Discrete"):
        return scripts.PixelAgent, Pictures
    source, width = CLEANRL[name, acted]
    return source, partial(Recorder, spaces.Box(-1, 1, (width,)), SPACES[acted])


def from_skrl(_, name, seen, acted, folder):
    kind = name.lower().replace("variate", "variate_")
    entries = "concatenate([OBSERVATIONS['a'], OBSERVATIONS['b']])"
    inputs = entries if seen == "Dict" else "OBSERVATIONS"
    network = [{"name": "net", "input": inputs, "layers": [4], "activations": "elu"}]
    both = {"observation_space": SPACES[seen], "action_space": SPACES[acted]}
    model = getattr(skrl_models, f"{kind}_model")(
        **both, device="cpu", network=network, output="ACTIONS"
    )
    model.init_state_dict(role="policy")
    return model, partial(Recorder, *both.values())


@pytest.mark.parametrize(("library", "name", "observations", "actions", "mode"), list(rows()))
def test_a_row_loads_with_each_of_its_spaces(library, name, observations, actions, mode, tmp_path):
    build = {"CleanRL": from_cleanrl, "skrl": from_skrl}.get(library, from_sb3)
    pairs = zip(itertools.cycle(observations), itertools.cycle(actions))
    for seen, acted in itertools.islice(pairs, max(len(observations), len(actions))):
        source, make_env = build(library, name, seen, acted, tmp_path)
        agent = proved(source, resolve(make_env).make)
        asked = agent._origin["actions"]
        assert acts_greedily(agent.decision, make_env().action_space, asked) == (mode == "greedy")


def test_every_family_is_in_the_table():
    listed = {row.values[1] for row in rows() if row.values[0] not in ("CleanRL", "skrl")}
    assert listed == {name for family in FAMILIES for name in family.algorithms}
