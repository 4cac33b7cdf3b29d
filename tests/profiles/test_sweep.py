import json
from functools import partial

import pytest
from profiles.toys import BRIEF, FAST, Naming, jobs_run, namer
from runs.helpers import command, numbers

import regret
from regret._api.sweeps import Sweep
from regret.shifts import Noise

NAMING = "profiles.toys:Naming"


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    out = tmp_path_factory.mktemp("sweep")
    options = BRIEF | {"agent": namer(), "shift": ["mask", "rewire"], "out": out}
    regret.sweep(Naming, severities=[0], **options)
    first = jobs_run(out)
    return regret.sweep(Naming, severities=[1, 0], **options), out, first


def test_rewired_actions_are_the_heads_fault_and_blindness_the_encoders(swept):
    frame = swept[0].to_frame().set_index(["shift", "severity"])
    assert list(frame.index) == [("mask", 0), ("mask", 1), ("rewire", 0), ("rewire", 1)]
    assert [row.verdict for row in swept[0]][1::2] == ["under-specific", "over-specific"]
    assert frame.loc["rewire", 1][["GR_rec", "GR_dec"]].tolist() == [0, 1]
    assert frame.loc["mask", 1]["GR_rec"] == pytest.approx(2 / 3, abs=0.15)
    assert (
        "\nmask,1,,,1,unrecovered\nrewire,1,,1,,head\n"
        in (swept[1] / "breaking-points.csv").read_text()
    )


def test_a_row_is_the_decompose_call(swept):
    alone = regret.decompose(Naming, test_shift="mask:severity=1", agent=namer(), seeds=1, **BRIEF)
    assert numbers(swept[0][1]) == numbers(alone)


def test_severity_0_is_no_shift(swept):
    unshifted = regret.decompose(Naming, Naming, agent=namer(), seeds=1, **BRIEF)
    assert numbers(swept[0][0]) == numbers(swept[0][2]) == numbers(unshifted)


def test_a_new_severity_repeats_no_work(swept):
    _, out, first = swept
    assert not any("rewire" in job for job in first)  # Its severity 0 is that of mask.
    assert {job.rpartition("=")[2] for job in jobs_run(out)} == {"1.0, seed 0"}


def test_the_folder_has_the_profile_and_every_format_the_breaking_points(swept):
    results, out, _ = swept
    assert (out / "profile.pdf").read_bytes().startswith(b"%PDF")
    assert [axes.get_title() for axes in results.plot().axes] == ["mask", "rewire"]
    stored = regret.load_result(out)
    for format in ("text", "markdown", "latex", "html"):
        assert "Breaking points" in stored.table(format)
    assert "shift,severity" in stored.table("csv")


def test_the_agent_is_trained_and_scored_at_home_once(tmp_path):
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in FAST.items()]
    scale = ["--shift=noise", "--shift=sticky", "--severities=0.5,1"]
    done = command("sweep", "--env", NAMING, *scale, *flags, "--out", tmp_path, "--json")
    rows = json.loads(done.stdout)["rows"]
    assert [(row["shift"], row["severity"]) for row in rows][1:3] == [("noise", 1), ("sticky", 0.5)]
    at_home = [job.split()[0] for job in jobs_run(tmp_path) if "severity" not in job]
    assert sorted(at_home) == ["Evaluate", "Play", "Train"]


def test_any_argument_can_be_swept():
    paid = regret.sweep(Naming, agent=namer(), vary="pay", values=[0.75, "0.25"], **FAST).to_frame()
    assert paid[["value", "V_test"]].to_numpy().tolist() == [[0.75, 0.75], [0.25, 0.25]]
    for shift in ("noise", Noise):
        noisy = regret.sweep(
            Naming, agent=namer(), shift=shift, vary="std", values=[1e-3, 5], **FAST
        )
        quiet, loud = noisy.to_frame()["V_test"]
        assert loud < 0.6 < quiet == 1


def test_the_standard_suite_is_the_default():
    frame = regret.sweep(Naming, agent=namer(), severities=0, **FAST).to_frame()
    assert list(frame["shift"]) == ["noise", "mask", "affine", "delay", "rewire"]


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"agent": None}, "needs an agent"),
        ({"shift": ["noise", "dellay"]}, "Did you mean delay"),
        ({"severities": [0.5, 1.5]}, "from 0 .* to 1, not 1.5"),
        ({"severities": float("nan")}, "from 0 .* to 1"),
        ({"severities": "0,1"}, "could mean"),
        ({"severities": []}, "is empty"),
        ({"shift": "noise:severity=0.5"}, "leave it out"),
        ({"shift": "noise:std=0.5"}, "severity"),
        ({"shift": "gain"}, "cannot change actions in Discrete"),
        ({"shift": lambda env: env}, "takes no severity"),
        ({"shift": [partial(Noise), partial(Noise, key=0)]}, "both called Noise"),
        ({"vary": "pay"}, "go together"),
        ({"vary": "wage", "values": [1]}, "wage"),
        ({"vary": "pay", "values": [1], "severities": [1]}, "takes the place"),
        ({"test_shift": "noise"}, "Unknown option"),
    ],
)
def test_a_mistake_stops_it_before_any_work(tmp_path, options, said):
    with pytest.raises(regret.InputError, match=said):
        regret.sweep(Naming, out=tmp_path / "run", **{"agent": namer()} | options)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(("given", "steps"), [({}, 24_000), ({"head_steps": 99}, 120_000)])
def test_budgets_are_lean_until_the_user_sets_one(given, steps):
    rows, _ = Sweep(Naming, {"agent": namer(), "shift": "noise", "severities": 1} | given)._rows({})
    assert (rows[0].plan.preset.steps, bool(rows[0].notes)) == (steps, not given)
