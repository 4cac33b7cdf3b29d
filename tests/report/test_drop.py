"""The drop, lower bounds and repairs, in each kind of report."""

import csv
import io
import re

import pytest
from matplotlib.colors import to_hex
from report.samples import findings, repaired, swept

from regret._report import figures, palette, plot, render, to_frame
from regret._report.profiles import profile_chart


def test_the_shares_are_stacked_where_the_verdict_follows_the_drop():
    bars = plot([repaired()]).axes[0].patches
    assert {to_hex(b.get_facecolor()).upper(): tuple(b.get_bbox().intervalx) for b in bars} == {
        palette.RECOGNITION: pytest.approx((0, 0.6)),
        palette.DECISION: pytest.approx((0.6, 0.7)),
        palette.UNRECOVERED: pytest.approx((0.7, 0.9)),
    }


def test_one_run_with_a_known_optimum_leads_with_regret_and_a_comparison_with_the_drop():
    known = repaired(at_least=False)
    assert plot([known]).axes[0].get_xlabel().startswith("Regret")
    assert plot([known, findings()]).axes[0].get_xlabel().startswith("The drop")
    assert "drop" not in figures([findings(curves=[])])


@pytest.mark.parametrize("format", ["text", "markdown", "latex", "html"])
def test_a_report_shows_lower_bounds_and_the_chosen_repair(format):
    text = " ".join(render([repaired()], format).split())
    assert "V* at least 2.000" in text.replace("\\*", "*").replace("{*}", "*")
    assert "generalization regret, at least" in text
    assert "first-layer: the first layer; refits conv1; 2,080 weights; return 1.600" in text


@pytest.mark.parametrize(
    ("changes", "signs"),
    [
        ({}, "| ≥ 0.800 ± 0.099 | ≥ 0.200 ± 0.050 | 0.600"),
        ({"at_most": True}, "| ≥ 0.800 ± 0.099 | ≈ 0.200 ± 0.050 | 0.600"),
        ({"at_most": True, "at_least": False}, "| 0.800 ± 0.099 | ≤ 0.200 ± 0.050 | 0.600"),
    ],
)
def test_a_comparison_marks_each_kind_of_bound(changes, signs):
    assert signs in render([repaired(**changes), findings()], "markdown")


def test_other_programs_get_the_shares_and_the_flag():
    [line] = csv.DictReader(io.StringIO(render([repaired()], "csv")))
    assert float(line["drop_encoder"]) == pytest.approx(0.6)
    assert (line["at_least"], line["repair"], line["repair_weights"]) == (
        "True",
        "first-layer",
        "2080",
    )
    frame = to_frame([repaired(), findings()])
    assert frame["at_least"].tolist() == frame["drop"].notna().tolist() == [True] * 3 + [False] * 3


def test_a_profile_stacks_the_drop_and_is_empty_at_severity_0():
    """Whatever the agent regrets with no shift."""
    rows = [swept(1, drop=(0.3, 0.05, 0.5)), swept(0, drop=(0, 0, 0)), swept(0.5, drop=(0.3, 0, 0))]
    [panel] = profile_chart(rows).panels
    assert {line.colour: [level.mean for level in line.levels] for line in panel.lines} == {
        palette.RECOGNITION: pytest.approx([0, 0, 0.05]),
        palette.DECISION: pytest.approx([0, 0.3, 0.35]),
        palette.UNRECOVERED: pytest.approx([0, 0.3, 0.85]),
    }
    assert "| fog | 0.5 | – | 0.5 | 1 | head |" in render(rows, "markdown")
    assert len(re.findall("<polygon", render(rows, "html"))) == 3


def test_two_agents_are_overlaid_without_filling():
    rows = [swept(x, agent=name, drop=(x / 2, x / 4, 0)) for name in "ab" for x in (0, 1)]
    [panel] = profile_chart(rows).panels
    assert [line.levels[1].mean for line in panel.lines] == pytest.approx([0.75, 0.25] * 2)
    assert not any(line.below for line in panel.lines)


def test_without_a_drop_a_regret_that_needs_no_shift_is_no_breaking_point():
    rows = [swept(1, rec=0.5, dec=0.32), swept(0, rec=0, dec=0.3), swept(0.5, rec=0.12, dec=0.35)]
    assert "| fog | 0.5? | 0.5? | – | encoder? |" in render(rows, "markdown")
