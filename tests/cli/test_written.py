"""Options as people type them."""

import json

import numpy as np
import pytest
import torch
from runs.toys import Signs
from torch import nn

import regret
from regret._base.names import parse_assignments
from regret._base.written import as_declared, parse_count, parse_number
from regret._method.planning.options import Options, split_options

NETWORK = """
from torch import nn

class Policy(nn.Sequential):
    def __init__(self):
        super().__init__(nn.Linear(4, 8), nn.Tanh(), nn.Linear(8, 2))
"""


@pytest.mark.parametrize(
    "written",
    [
        *("3.2e6", "3_200_000", "3.2M", "3,2M", "3200k", "3,200,000", "3.200.000", "3 200 000"),
        *(3.2e6, np.float32(3.2e6), torch.tensor(3_200_000)),
    ],
)
def test_budgets_can_be_written_in_any_usual_way(written):
    assert parse_count("--steps", written) == 3_200_000


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        *[("0,5", 0.5), ("0,500", 0.5), ("0.500", 0.5), ("1.500", 1.5), ("−2,25", -2.25)],
        *[("1,000.5", 1000.5), ("1.000,5", 1000.5), ("1,000,000", 1e6), ("1,5e-3", 0.0015)],
    ],
)
def test_a_number_may_have_a_decimal_comma_or_separators(written, meant):
    assert parse_number("--optimal", written) == meant


@pytest.mark.parametrize(
    ("parse", "written"),
    [(parse_count, "100.000"), (parse_count, "1,500k"), (parse_number, "-1,250")],
)
def test_a_number_with_two_readings_is_refused(parse, written):
    with pytest.raises(regret.InputError, match="could mean"):
        parse("--option", written)


def read(text):
    def build(windy=False, mode="auto", scale=1.0, sizes=(1,), **others):
        pass

    return as_declared(build, parse_assignments(text))


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("windy=no", {"windy": False}),
        ("windy=ON, scale=2", {"windy": True, "scale": 2}),
        ("mode=off", {"mode": "off"}),
        ("mode='a,b=c',sizes=0,5", {"mode": "a,b=c", "sizes": (0, 5)}),
        ("scale=0,05", {"scale": 0.05}),
        ("scale=1,2,3", {"scale": (1, 2, 3)}),
        ("scale=(0,5)", {"scale": (0, 5)}),
    ],
)
def test_an_argument_is_read_as_the_kind_that_its_function_declares(text, meant):
    assert [(v, type(v)) for v in read(text).values()] == [(v, type(v)) for v in meant.values()]


@pytest.mark.parametrize("text", ["scale=0,5", "scale=1,000", "scale=1,500", "windy=rather"])
def test_an_argument_with_two_readings_is_refused(text):
    with pytest.raises(regret.InputError, match=text.partition("=")[2]):
        read(text)


def test_an_undeclared_word_serves_as_text_and_as_a_switch():
    assert read("gusts=off")["gusts"] == "off"
    assert not read("gusts=off")["gusts"]
    assert read("gusts=yes")["gusts"]


def test_a_tilde_is_the_home_folder(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    assert read("folder=~/pictures") == {"folder": str(tmp_path / "pictures")}


def test_numpy_scalars_and_text_become_python_values():
    given, how = split_options(
        {
            **{"train": "A", "train_arg": {"size": np.int8(2)}, "seeds": np.arange(3)},
            **{"optimal": "0,5", "discount": np.float32(0.5), "workers": np.int64(2)},
            **{"sampled": "no", "trust_pickle": "false", "tensorboard": "off"},
        }
    )
    options = Options.of(given)
    values = [options.train_arg, options.run_seeds, options.optimal, options.discount, how.workers]
    assert json.dumps(values) == '[{"size": 2}, [0, 1, 2], 0.5, 0.5, 2]'
    assert (options.sampled, options.trust_pickle, how.tensorboard) == (False, False, False)


def test_the_word_no_does_not_trust_a_pickle(tmp_path):
    torch.save(nn.Sequential(nn.Linear(4, 8), nn.GRUCell(8, 2), Marked()), tmp_path / "whole.pt")
    with pytest.raises(regret.InputError, match="trust"):
        regret.load_agent(tmp_path / "whole.pt", trust_pickle="no")


class Marked(nn.Identity):
    def __setstate__(self, state):
        pytest.fail("It was unpickled.")


@pytest.mark.parametrize(
    ("encoder", "options"),
    [
        (nn.Identity(), {"train": Signs}),
        (nn.Identity(), {"shift": "noise", "train_shift": "mask"}),
        ({"plain": nn.Identity()}, {"label": "other"}),
    ],
)
def test_an_option_that_would_be_ignored_is_an_error(encoder, options):
    with pytest.raises(regret.InputError, match=f"{list(options)[-1]}="):
        regret.recognition_regret(encoder, Signs, **options)


def test_a_class_needs_weights_unless_its_constructor_sets_them(tmp_path):
    (tmp_path / "network.py").write_text(NETWORK)
    with pytest.raises(regret.InputError, match="No --weights"):
        regret.load_agent(f"{tmp_path}/network.py:Policy", env="CartPole-v1")
    sets = "        for weight in self.parameters():\n            nn.init.ones_(weight)\n"
    (tmp_path / "network.py").write_text(NETWORK + sets)
    source = f"{tmp_path}/network.py:Policy"
    assert len(regret.evaluate(source, "CartPole-v1", episodes=1, seed=np.int64(3))) == 1


def test_evaluate_plays_a_shared_environment_one_copy_at_a_time():
    shared, agent = (
        Signs(),
        regret.Agent(nn.Identity(), lambda seen: seen[:, :1] * torch.tensor([-1, 1])),
    )
    for copies in (1, 2):
        options = {"episodes": 2, "num_envs": copies, "actions": "greedy"}
        assert list(regret.evaluate(agent, lambda: shared, **options)) == [5, 5]
