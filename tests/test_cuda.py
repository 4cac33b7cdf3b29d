"""Every search, learner and kind of source on a real GPU. Skipped where there is none."""

import pytest
import torch
from searches.test_searches import bent_agent
from searches.toys import SMALL, Acting, Homing, Showing, best_agent, linear, rotated
from torch import nn

import regret

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="There is no CUDA device.")

ON_GPU = {**SMALL, "device": "cuda", "steps": 512, "head_steps": 1024}
REWIRING, TAUGHT = ("effects", "relabel"), ("realign", "decode", "imitate")
LEARNING = {name: {"head_steps": 8192} for name in ("paper", "refine", "fresh", "off-policy")}
LEARNING["paper"]["learner"] = f"{SMALL['learner']},learning_rate=0.03,discount=0.5"


def shown_rotated(buttons=False):
    return Showing(Homing(buttons=buttons), rotated)


def unsure_agent(buttons):
    agent = best_agent(buttons=buttons)
    agent.decision.head.weight.data *= 0.02 if buttons else 0.3
    return agent


def checked(result):
    data = result.to_dict()
    assert not any("gave up" in warning for warning in data["warnings"]), data["warnings"]
    return data


@pytest.mark.parametrize("buttons", [False, True])
@pytest.mark.parametrize("search", [*REWIRING, *TAUGHT, *LEARNING])
def test_each_search_wins_the_lost_return_back(search, buttons):
    """The features hold the whole state, so the true recognition regret is 0."""

    def train():
        return Homing(buttons=buttons)

    def test():
        rewire = (lambda action: (action + 2) % 6) if buttons else rotated
        return Acting(train(), rewire) if search in REWIRING else shown_rotated(buttons)

    best = regret.evaluate(best_agent(buttons=buttons), train, episodes=32).mean()
    options = {**ON_GPU, "optimal": best, "search": search, "control": "none"}
    options |= {"head_steps": 2048} | LEARNING.get(search, {})
    # A head that is sure of the wrong action never tries the right one.
    agent = unsure_agent(buttons) if search in ("paper", "refine") else best_agent(buttons=buttons)
    data = checked(regret.decompose(train, test, agent=agent, **options))
    assert data["summary"]["GR"]["mean"] > 0.7
    if search == "off-policy" and buttons:  # Q-learning wins back only a part in so few steps.
        assert data["summary"]["GR_dec"]["mean"] > 0.1
    else:
        assert data["summary"]["GR_rec"]["mean"] < (0.5 if search in LEARNING else 0.1)


def test_inverting_the_encoder_wins_it_back():
    options = {**ON_GPU, "optimal": 0, "search": "invert", "control": "none"}
    data = checked(regret.decompose(Homing, shown_rotated, agent=bent_agent(), **options))
    assert data["summary"]["GR"]["mean"] > 0.7
    assert data["summary"]["GR_rec"]["mean"] < 0.1


def test_references_controls_and_pooling(tmp_path):
    def blind():
        return Showing(Homing(), lambda place: place * [1, 0, 0])

    agent, options = best_agent(), {**ON_GPU, "seeds": 2, "control": "untrained", "out": tmp_path}
    data = checked(regret.decompose(Homing, blind, agent=agent, **options))
    assert {"input-adapter", "fine-tuned", "untrained"} <= {c["name"] for c in data["controls"]}
    on_cpu = regret.load_agent(agent, head=tmp_path / "heads/seed-0.safetensors")
    returns = regret.evaluate(on_cpu, blind, episodes=32, actions="greedy")
    assert returns.mean() == pytest.approx(data["seeds"][0]["V_retrained"], abs=1e-3)


@pytest.mark.parametrize(
    "options",
    [
        {"train": "KeyDoorTrain", "test": "KeyDoorTest"},
        {"train": "KeyDoorTrain", "test": "KeyDoorTest", "recognition": "mico", "sampled": True},
        {"train": "CartPole-v1", "test_shift": "noise", "learner": "skrl", "workers": 2},
        {"train": Homing, "learner": "sac:warm_up=64", "recognition": "dbc", "steps": 128},
        {"train": "PongTrain", "steps": 256, "head_steps": 256, "protocol": "paper"},
    ],
    ids=["exact", "objective", "skrl", "sac", "pictures"],
)
def test_each_learner(options):
    tiny = {"preset": "quick", "seeds": 1, "head_steps": 256, "device": "cuda"}
    assert checked(regret.decompose(**tiny | options))["seeds"][0]["V_retrained"] is not None


class Placed(nn.Module):
    """As scripts often are: it remembers a device, and keeps a plain tensor there."""

    def __init__(self, device):
        super().__init__()
        self.device, self.gain = device, torch.ones(3, device=device)
        self.layer = linear(torch.eye(3)).to(device)

    def forward(self, observations):
        return self.layer(observations.to(self.device) * self.gain)


def encoders(folder):
    for device in ("cpu", "cuda"):
        layer, example = linear(torch.eye(3)).to(device), (torch.zeros(4, 3, device=device),)
        program = torch.export.export(layer, example, dynamic_shapes=[{0: torch.export.Dim("n")}])
        torch.export.save(program, folder / f"{device}.pt2")
        yield f"module on {device}", layer
        yield f"class built for {device}", Placed(device)
        yield f"lambda on {device}", lambda observations, layer=layer: layer(observations)
        yield f"program from {device}", folder / f"{device}.pt2"


@pytest.mark.parametrize("device", ["cpu", "cuda"])
@pytest.mark.parametrize("kind", ["module on", "class built for", "lambda on", "program from"])
@pytest.mark.parametrize("made_on", ["cpu", "cuda"])
def test_a_users_encoder_runs_wherever_it_was_made(kind, made_on, device, tmp_path):
    encoder = dict(encoders(tmp_path))[f"{kind} {made_on}"]
    options = {**ON_GPU, "device": device, "optimal": 0, "search": "fresh", "control": "none"}
    data = checked(regret.recognition_regret(encoder, Homing, **options | {"head_steps": 8192}))
    assert data["seeds"][0]["V_retrained"] > -0.5  # Standing still earns about -0.9.
    if isinstance(encoder, nn.Module):
        assert next(encoder.parameters()).device.type == made_on
