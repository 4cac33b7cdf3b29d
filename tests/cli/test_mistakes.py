"""Each mistake exits with 2 and names its cause, before anything is trained or written."""

from pathlib import Path

import pytest

OWN = """
import gymnasium as gym, regret, torch

class Endless(gym.Env):
    observation_space, action_space = gym.spaces.Discrete(2), gym.spaces.Discrete(2)
    def reset(self, *, seed=None, options=None): return 0, {}
    def step(self, action): return 0, 0.0, False, False, {}

class Keys(gym.Env):
    observation_space = gym.spaces.Dict(arm=gym.spaces.Discrete(2), eye=gym.spaces.Discrete(2))
    action_space = gym.spaces.Discrete(2)
    def reset(self, *, seed=None, options=None): return {"arm": 0, "eye": 0}, {}
    def step(self, action): return self.reset()[0], 0.0, True, False, {}

class Buttons(Endless):
    action_space = gym.spaces.Text(3)

encoder = torch.nn.Linear(4, 8)
one_layer = torch.nn.Linear(4, 2)
two_layers = torch.nn.Sequential(encoder, torch.nn.Linear(8, 2))
STUDY = regret.Study("CartPole-v1", seeds=[3, 5])
"""
POLE = "decompose --train CartPole-v1"


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ("decompose", ["--train"]),
        ("decompose --train KeyDorTrain", ["KeyDoorTrain"]),
        ("decompose --train CartPol-v1", ["CartPole"]),
        ("decompose --train nowhere:make", ["nowhere"]),
        ("decompose --train own.py:Endles", ["Endless"]),
        ("decompose --train KeyDoorTrain --prefilter HideColor", ["HideColors"]),
        ("decompose --train KeyDoorTrain --recognition micro", ["mico"]),
        ("decompose --train KeyDoorTrain --network nature", ["(7, 7, 3)", "36×36"]),
        ("decompose --train KeyDoorTrain --learner sac", ["Discrete"]),
        ("decompose --train own.py:Keys --obs-key eyes", ["eyes", "mean eye"]),
        ("decompose --train KeyDoorTrain --obs-key mission", ["--obs-key KEY"]),
        ("decompose --train own.py:Endless", ["200,000", "max_episode_steps"]),
        ("decompose --train own.py:Buttons", ["Text"]),
        (f"{POLE} --test Acrobot-v1", ["Discrete(2)", "Discrete(3)"]),
        (f"{POLE} --test-shift nois", ["noise"]),
        (f"{POLE} --test-shift noise:sd=1", ["std"]),
        (f"{POLE} --train-arg gravty=3", ["gravty"]),
        (f"{POLE} --prefilter HideDoor", ["KeyDoorTrain"]),
        (f"{POLE} --agent own.py:encoder", ["regret recognition"]),
        (f"{POLE} --agent missing.zip", ["missing.zip"]),
        (f"{POLE} --cut fc", ["--agent"]),
        (f"{POLE} --steps 0", ["--steps", "at least 1"]),
        (f"{POLE} --head-steps many", ["--head-steps"]),
        (f"{POLE} --seeds -1", ["--seeds", "from 1"]),
        (f"{POLE} --optimal nan", ["--optimal", "finite"]),
        (f"{POLE} --optimal 1 --worst 2", ["--optimal", "--worst"]),
        (f"{POLE} --discount 1.5", ["--discount"]),
        (f"{POLE} --protocol tigt", ["tight"]),
        (f"{POLE} --learner ppo:epoch=3", ["epochs"]),
        (f"{POLE} --learner ppo:epochs=two", ["epochs", "whole number"]),
        (f"{POLE} --learner ppo:shuffle=maybe", ["shuffle", "true or false"]),
        (f"{POLE} --network scaler=maybe", ["scaler", "true or false"]),
        (f"{POLE} --network scaler=false,divisor=0", ["divisor"]),
        (f"{POLE} --test-shift own.py:STUDY", ["own.py:STUDY", "wrapper"]),
        (f"{POLE} --agent own.py:two_layers --prefilter OneHot", ["OneHot", "Minigrid"]),
        (f"{POLE} --agent own.py:one_layer --cut all", ["cannot be cut"]),
        (f"{POLE} --agent own.py:two_layers --optimal 500 --learner sac", ["Discrete", "ppo"]),
        ("decompose --train Pendulum-v1 --learner sac --network width=8", ["sac:features"]),
        (f"{POLE} --device cuda:99", ["--device", "cpu"]),
        (f"{POLE} --steps 100.000", ["--steps 100.000", "100000 or 100."]),
        (f"{POLE} --optimal 1,000", ["--optimal 1,000", "1000 or 1."]),
        (f"{POLE} --discount high", ["--discount", "high"]),
        (f"{POLE} --agent a.zip --cut a --cut b", ["--cut", "a and b"]),
        (f"{POLE} --test-shift noise:std=1,std=2", ["std", "twice"]),
        (f"{POLE} --optimal 500 --train-optimal 400", ["--optimal", "--train-optimal"]),
        (f"{POLE} --head-steps 2k --max-head-steps 1k", ["--max-head-steps", "2,000"]),
        ("inspect own.py:two_layers --shift noise", ["--shift", "--env"]),
        (f"{POLE} --workers 0", ["--workers"]),
        ("recognition --env CartPole-v1", ["--encoder"]),
        ("study tabel1", ["table1"]),
        ("study table1 --preset fast", ["quick"]),
        ("study own.py --seed 7", ["--seed", "--seeds"]),
        ("report nowhere", ["nowhere"]),
    ],
)
def test_a_mistake_gets_a_message(command, line, named):
    Path("own.py").write_text(OWN)
    outcome = command(line)
    assert outcome.exit_code == 2
    assert [word for word in named if word not in outcome.stderr] == [], outcome.stderr
    assert not outcome.stdout
    assert not Path("runs").exists()
