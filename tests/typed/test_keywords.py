"""What an editor completes is what the calls take, and what the command line takes."""

import inspect
import typing
from pathlib import Path

import pytest
import typer.main

import regret
from regret._base.option import flag
from regret._cli import app
from regret._method.planning.keywords import RunOptions, Teaching, keys
from regret._method.planning.options import Execution, Options, names

EVERY = {*names(Options), *names(Execution)}
FOR_TRAINING = {"recognition", "random_actions", "isolated"}


def keywords(call):
    (typed,) = typing.get_args(call.__annotations__["options"])
    return {*inspect.signature(call).parameters, *keys(typed)} - {"options", "self"}


def test_the_typed_keywords_are_the_options():
    assert keywords(regret.decompose) == keywords(regret.Study.run) == EVERY
    of_a_study = {"agents", "prefilters", "exhibits", "facts", "rows"}
    assert keywords(regret.Study.__init__) == EVERY | of_a_study
    for_encoders = EVERY - {"train", "agent", *FOR_TRAINING} | {"env", "env_arg", "shift"}
    assert keywords(regret.recognition_regret) == for_encoders


def test_every_keyword_may_be_left_out():
    assert not RunOptions.__required_keys__


@pytest.mark.parametrize(
    ("command", "call", "only_typed"),
    [
        ("decompose", regret.decompose, {"dry_run"}),
        ("sweep", regret.sweep, {"dry_run"}),
        ("export", regret.export, {"folder"}),
        ("recognition", regret.recognition_regret, {"dry_run"}),
        ("explain", regret.explain, set()),
        ("inspect", regret.evaluate, {"source"}),
        ("denoising", regret.denoising_factor, {"encoder"}),
        ("study", regret.Study.run, {"name", "stored", "dry_run"}),
    ],
)
def test_each_flag_is_a_keyword(command, call, only_typed):
    flags = {each.name for each in typer.main.get_command(app).commands[command].params}
    assert flags - keywords(call) - {"json"} == only_typed
    if command == "decompose":
        for_encoders = {"encoder", *keys(Teaching)}
        assert keywords(call) - flags == {"progress", *for_encoders}


def test_the_manual_explains_every_option():
    manual = Path(__file__).parents[2].joinpath("docs", "options.md").read_text("utf-8")
    assert [name for name in EVERY - {"progress"} if f"`{flag(name)}" not in manual] == []
