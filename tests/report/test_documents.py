import base64
import csv
import io
import re
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from report.samples import every_shape, findings, headless
from rich.console import Console

from regret._base.errors import InputError
from regret._base.findings import Bounds
from regret._report import FORMATS, Table, plus_minus, render, seeds_csv, to_frame

TROUBLE = {
    "failures": [{"job": "seed 3", "seed": 3, "error": "the worker died"}],
    "warnings": ["Still improving."],
    "notes": ["Values are exact."],
}
every_format = pytest.mark.parametrize("format", FORMATS)


@every_format
def test_every_shape_renders_alone_and_side_by_side(format):
    for runs in [*([run] for run in every_shape()), every_shape()]:
        document = render(runs, format)
        assert all(run.label in document and run.verdict in document for run in runs)
        assert not re.search(r"\b(None|nan|inf)\b", document)


@every_format
@pytest.mark.parametrize("others", [[], [findings("Other")]])
def test_failures_and_warnings_are_never_dropped(format, others):
    document = render([findings(**TROUBLE), *others], format)
    for text in ("seed 3: the worker died", "Still improving.", "Values are exact."):
        assert text in document


def test_a_remark_on_every_run_is_made_once():
    text = render([findings(label, warnings=["Only a trial."]) for label in "ab"])
    assert re.findall(".*Only a trial.", text) == ["Warning      All runs: Only a trial."]


def test_text_gives_the_split_and_fits_a_terminal():
    text = render([findings()])
    assert re.search(r"GR_rec +recognition regret +0.200 +0.020 +\[0.150, 0.250\]", text)
    assert re.search(r"Verdict +over-specific \(overfit\)", text)
    text += render([*every_shape(), findings("long " * 30)])
    assert re.search(r"Negative +0.250 ± 0.099 +-0.150 ± 0.050 +0.400 ± 0.050", text)
    assert max(map(len, text.splitlines())) <= 80


def test_a_narrow_terminal_gets_every_number_whole():
    console = Console(file=io.StringIO(), width=40)
    console.print(Table(["Run", *"abcdef"], [["first", *[plus_minus(0.5, 0.25)] * 6]]))
    assert console.file.getvalue().count("0.500 ± 0.250") == 6
    assert max(map(len, console.file.getvalue().splitlines())) <= 40


def test_each_part_of_a_wide_table_tells_its_rows_apart():
    rows = [["PPO", source, *[plus_minus(0.5, 0.25)] * 6] for source in ("ours", "printed")]
    text = Table(["Agent", "Source", *"abcdef"], rows).render()
    assert len(re.findall("PPO +printed", text)) == text.count("Agent") == 2


def test_tiny_and_huge_returns_stay_readable():
    run = findings()
    run.seeds[0].values.update(V_train=-2.5e-6, V_test=-1234.56, V_retrained=3e9)
    assert re.search(r"0 +0.000 +-1235 +3.00e\+09", render([run]))
    run = replace(run, reference=Bounds(1e-5, 0.0))
    assert re.search(r"0 +-2.50e-06 +-1235", render([run]))


def test_a_row_says_that_its_agent_is_untrained():
    assert "| over-specific (untrained) |" in render([findings(untrained=True)] * 2, "markdown")


@pytest.mark.parametrize("runs", [[findings()], every_shape()])
def test_latex_is_booktabs_with_rows_that_fit(runs):
    latex = render(runs, "latex")
    tables = re.findall(r"\\begin\{tabular\}\{(\w+)\}\n\\toprule\n(.*?)\\bottomrule", latex, re.S)
    assert len(tables) >= 2
    for columns, body in tables:
        rows = body.replace("\\midrule\n", "").splitlines()
        assert {row.count(" & ") + 1 for row in rows} == {len(columns)}
    assert r"$\mathit{V}_\mathrm{train}$" in latex
    assert latex.isascii()


def test_csv_keeps_full_precision_and_leaves_what_is_missing_empty():
    runs = [findings(rec=-1 / 3), headless()]
    full, partial = csv.DictReader(io.StringIO(render(runs, "csv")))
    assert float(full["GR_rec"]) == runs[0].summary["GR_rec"].mean
    assert float(partial["R_rec_low"]) == runs[1].summary["R_rec"].low
    assert partial["R_dec"] == partial["GR_rec"] == ""
    lines = csv.DictReader(io.StringIO(seeds_csv(runs[0])))
    assert [float(line["GR"]) for line in lines] == runs[0].per_seed("GR")


def test_a_formatted_negative_number_stays_a_number_in_csv():
    table = Table(["a", "b", "c"], [[plus_minus(-0.5, None), plus_minus(None, None), -2]])
    assert table.render("csv") == "a,b,c\n-0.500,,-2\n"


def test_the_frame_has_a_row_for_each_run_and_seed():
    frame = to_frame(every_shape())
    means = frame.groupby("label")["GR_rec"].mean().dropna()
    assert list(frame["seed"]) == [0, 1, 2] * 5 + [0] + [0, 1, 2]
    assert means.to_dict() == pytest.approx(
        {"HideDoor": 0.2, "Negative": -0.15, "Single": 0.18, "Negative picture": 0.2}
    )
    assert np.isnan(to_frame([headless()])["R_dec"].mean())


def test_the_page_is_self_contained_and_shows_each_part():
    picture = np.random.default_rng(0).integers(256, size=(8, 6, 3), dtype=np.uint8)
    keys = ["train/raw", "train/filtered", "test/raw", "test/filtered"]
    run = findings(views=dict.fromkeys(keys, picture))
    for html in (render([run, headless()], "html"), render([run], "html")):
        links = re.findall(r'(?:src|href)="([^"]*)"', html)
        assert all(link.startswith(("data:", "#")) for link in links)
        assert all(f'id="{link[1:]}"' in html for link in links if link.startswith("#"))
        assert not re.search(r"<script|url\(|@import|https?:", html)
    counts = {part: html.count(part) for part in ('class="bar"', 'title="One seed', "<polyline")}
    assert counts == {'class="bar"': 2, 'title="One seed': 9, "<polyline": 12}
    assert 'title="95% interval: 0.150 to 0.250"' in html
    images = re.findall(r'src="data:image/png;base64,([^"]*)"', html)
    assert len(images) == 4
    assert np.array_equal(Image.open(io.BytesIO(base64.b64decode(images[0]))), picture)


def test_long_curves_and_large_pictures_leave_the_page_small():
    steps = list(range(4_000))
    curves = [{"seed": 0, "candidate": "fresh", "steps": steps, "values": steps}] * 50
    noise = np.random.default_rng(0).integers(256, size=(1000, 1000, 3), dtype=np.uint8)
    assert len(render([findings(curves=curves, views={"test/raw": noise})], "html")) < 2_500_000


def test_mistakes_get_a_message():
    with pytest.raises(InputError, match="Did you mean latex"):
        render([findings()], "latx")
    with pytest.raises(InputError, match="nothing to report"):
        render([])


def test_importing_the_reports_loads_nothing_heavy():
    code = "import sys, regret._report; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"matplotlib", "pandas", "tensorboard", "torch"} & set(loaded)


@pytest.mark.parametrize("format", ["text", "markdown", "html"])
def test_searches_and_controls_show_their_mean_returns(format):
    controls = [{"name": "blank", "seed": seed, "value": 0.25 + seed} for seed in range(2)]
    run = findings(controls=controls)

    def words(runs):
        return " ".join(re.sub(r"<[^>]*>|[|]", " ", render(runs, format)).split())

    assert "paper 1 1.140 0 fresh 1 1.640 1" in words([run])
    assert "blank 2 0.750" in words([run])
    assert "HideDoor 0.750 Other –" in words([run, findings("Other")])


@pytest.mark.parametrize("format", ["text", "markdown", "html"])
def test_a_report_names_the_winner_the_evidence_and_a_mere_bound(format):
    winner = {"name": "fresh", "title": "a new head", "weights": 1200, "own_weights": 130}
    control = {"name": "features", "seed": 0, "value": None, "finding": "They <b>vary."}
    run = findings(count=1, winner=winner, controls=[control, control], at_most=True)
    text = " ".join(render([run], format).split())
    assert "fresh: a new head; 1,200 weights" in text
    assert "recognition regret, at most" in text
    assert text.count("features: They <b>vary." if format == "text" else "They &lt;b&gt;vary.") == 1
    assert render([run, findings("Other")], format).count("≤ 0.") == 1
