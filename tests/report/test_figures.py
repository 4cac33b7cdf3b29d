import io

import matplotlib
import numpy as np
import pytest
from matplotlib.colors import to_hex
from PIL import Image
from report.samples import every_shape, findings

from regret._base.errors import InputError
from regret._base.findings import Estimate
from regret._report import figure_bytes, figures, palette, plot, render
from regret._report.pictures import views_of

pytestmark = pytest.mark.filterwarnings("error")


def bars(run):
    """{colour: (start, end)}"""
    return {
        to_hex(bar.get_facecolor()).upper(): pytest.approx(tuple(bar.get_bbox().intervalx))
        for bar in plot([run]).axes[0].patches
    }


def test_the_decision_bar_is_stacked_on_the_recognition_bar():
    assert bars(findings()) == {palette.RECOGNITION: (0, 0.2), palette.DECISION: (0.2, 0.8)}


def test_bars_of_opposite_signs_do_not_cover_each_other():
    expected = {palette.RECOGNITION: (0, -0.15), palette.DECISION: (0, 0.4)}
    assert bars(findings(rec=-0.15, dec=0.4)) == expected


def test_each_term_shows_its_interval_seeds_and_mean():
    lines = plot([findings()]).axes[0].lines
    drawn = [line.get_xdata() for line in lines if line.get_color() == palette.RECOGNITION]
    assert [list(np.round(xs, 2)) for xs in drawn] == [[0.15, 0.25], [0.18, 0.2, 0.22], [0.2]]


def test_a_huge_interval_does_not_flatten_the_bars():
    run = findings()
    run.summary["GR"] = Estimate(0.8, None, -9.0, 10.0)
    low, high = plot([run]).axes[0].get_xlim()
    assert -0.4 < low < 0 < 1 < high < 1.4


def test_each_candidate_has_a_panel_with_a_curve_for_each_seed():
    panels = {axes.get_title(): axes.lines for axes in figures([findings()])["curves"].axes}
    assert list(panels) == ["Agent in training", "Paper head", "Fresh head", "Exact ascent"]
    middles = [line.get_ydata()[1] for line in panels["Fresh head"]]
    assert middles == pytest.approx([0.75, 1.0, 1.25, 2.0, 0.4])  # Then V* and the original head.


def test_every_shape_is_drawn():
    for run in every_shape():
        assert [tick.get_text() for tick in plot([run]).axes[0].get_yticklabels()] == [run.label]
    with Image.open(io.BytesIO(figure_bytes(plot(every_shape()), "png"))) as picture:
        assert picture.width == 1400


def test_a_pdf_repeats_exactly_has_no_type_3_font_and_ignores_the_callers_style():
    pdf = figure_bytes(plot([findings()]), "pdf")
    with matplotlib.rc_context({"font.size": 30, "savefig.bbox": "tight"}):
        assert figure_bytes(plot([findings()]), "pdf") == pdf
        assert matplotlib.rcParams["font.size"] == 30
    assert b"/Type3" not in pdf


def test_an_unknown_figure_format_gets_a_message():
    with pytest.raises(InputError, match="png"):
        figure_bytes(plot([findings()]), "jpg")


@pytest.mark.parametrize(
    ("shape", "drawn"),
    [
        ((), (1,)),
        ((4,), (4,)),
        ((300,), (17, 18, 3)),
        ((5, 9), (5, 9, 3)),
        ((1, 5, 9), (5, 9, 3)),
        ((3, 8, 8), (8, 8, 3)),
        ((4, 8, 6), (17, 13, 3)),
        ((8, 8, 20), (35, 35, 3)),
        ((2, 8, 8, 3), (8, 17, 3)),
    ],
)
def test_any_observation_can_be_looked_at(shape, drawn):
    observation = np.asarray(np.random.default_rng(0).normal(size=shape), np.float32)
    observation.flat[0] = np.nan
    views = {"train/raw": observation, "test/raw": np.zeros_like(observation)}
    assert [view.content.shape for view in views_of(views)] == [drawn, drawn]
    run = findings(views=views, curves=[])
    assert [axes.get_title() for axes in figures([run])["views"].axes] == ["Training", "Test"]
    assert "What the agent sees" in render([run], "html")


def test_training_and_test_share_a_scale_so_that_dimming_shows():
    bright = np.full((5, 5), 8, np.float32)
    views = views_of({"train/raw": bright, "test/raw": bright / 4})
    assert [view.content.max() for view in views] == [255, 64]


def test_a_one_hot_grid_gets_a_colour_for_each_kind_of_cell():
    kinds = np.array([[0, 0, 5], [0, 9, 5], [0, 0, 0]])
    [view] = views_of({"train/filtered": np.eye(12, dtype=np.float32)[kinds]})
    colours = view.content.reshape(9, 3)
    assert np.array_equal((colours[:, None] == colours).all(-1), np.equal.outer(*[kinds.flat] * 2))
