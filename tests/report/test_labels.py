"""A label comes from the user, and must stay text in every format."""

import csv
import io
import re
from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pytest
from markdown_it import MarkdownIt
from matplotlib.text import Text
from report.samples import AWKWARD_LABELS, findings
from rich.console import Console

from regret._base.findings import Repair
from regret._report import Table, figure_bytes, figure_text, figures, render, seeds_csv, show

every_label = pytest.mark.parametrize("label", AWKWARD_LABELS)


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, [name for name, _ in attributes]))

    def handle_data(self, text):
        self.texts.append(text.strip())


def labelled(label, count):
    """Runs with the label in every place that holds someone else's text."""
    run = findings(label, warnings=[label], failures=[{"job": label, "seed": 0, "error": label}])
    run = replace(
        run, settings=replace(run.settings, train=label, test=label, others={label: label})
    )
    run.curves[0] = replace(run.curves[0], candidate=label)
    run.repairs.append(Repair(label, 0, label, [label], chosen=True))
    return [run, findings("Plain")][:count]


def page(runs, format):
    document = render(runs, format)
    if format == "markdown":
        document = MarkdownIt().enable(["table", "strikethrough"]).render(document)
    return Page(document)


@pytest.mark.parametrize("format", ["html", "markdown"])
@pytest.mark.parametrize("count", [1, 2])
def test_a_label_adds_no_markup(format, count):
    plain = page(labelled("label", count), format)
    for label in [*AWKWARD_LABELS, '"><script>', "{{ 1 }}", "~~x~~ ![a](b)", "&amp;"]:
        shown = page(labelled(label, count), format)
        assert shown.tags == plain.tags
        assert shown.texts.count(label) == plain.texts.count("label") > 0


@pytest.mark.parametrize(
    ("label", "spelt"),
    [
        ("<b>a&b</b>", r"\textless{}b\textgreater{}a\&b\textless{}/b\textgreater{}"),
        ("50%_x", r"50\%\_x"),
        ("=1+1", "=1+1"),
        ("$x$ #{~^}", r"\$x\$ \#\{\textasciitilde{}\textasciicircum{}\}"),
        (r"\input{x}", r"\textbackslash{}input\{x\}"),
        ("[red] --y", "{[}red{]} -{}-y"),
        ("GR_rec", r"GR\_rec"),
        ("ρ ≤ 1\nx", r"$\rho$ $\leq$ 1 x"),
    ],
)
def test_latex_spells_a_label_out(label, spelt):
    assert rf"\caption{{{spelt}: over-specific" in render(labelled(label, 1), "latex")
    assert f"\n{spelt} & 0.800" in render(labelled(label, 2), "latex")


@pytest.mark.parametrize("label", ["=1+1", "+1", "-x", "@SUM(A1)", " =1", "\t=1"])
def test_csv_keeps_a_spreadsheet_from_running_a_label(label):
    run = findings(label)
    run.seeds[0] = replace(run.seeds[0], winner=label)
    for document, column in ((render([run], "csv"), "label"), (seeds_csv(run), "winner")):
        cell = next(csv.DictReader(io.StringIO(document)))[column]
        assert cell.split() == f"'{label}".split()


@pytest.mark.parametrize("label", ["<b>a&b</b>", "50%_x", 'a,"b"', "données 日本"])
def test_csv_leaves_other_labels_as_they_are(label):
    assert next(csv.DictReader(io.StringIO(render([findings(label)], "csv"))))["label"] == label


@every_label
@pytest.mark.parametrize("count", [1, 2])
def test_the_terminal_reads_no_markup_in_a_label(label, count):
    def occurrences(text):
        console = Console(file=io.StringIO(), width=120)
        show(labelled(text, count), console)
        return console.file.getvalue().count(text)

    assert occurrences(label) == occurrences("label") > 0


def test_a_label_cannot_steer_the_terminal_or_break_a_row():
    lines = Table(["Run", "GR"], [["a\x1b[2J\r\nb", 0.5]]).render().splitlines()
    assert re.fullmatch(r"a \[2J b +0.500", lines[-1])


@pytest.mark.filterwarnings("error")
def test_figures_draw_labels_as_they_are_written():
    labels = [*AWKWARD_LABELS, r"$\broken{$", "日本"]
    runs = [findings(label, curves=[]) for label in labels]
    runs[-2] = findings(labels[-2], views={"train/raw": np.ones(3, np.float32)})
    drawn = figures(runs)
    for figure in drawn.values():
        assert figure_bytes(figure, "pdf").startswith(b"%PDF")
        assert any(r"\$\broken{\$" in text.get_text() for text in figure.findobj(Text))
    ticks = [tick.get_text() for tick in drawn["split"].axes[0].get_yticklabels()]
    written = [tick.replace(r"\$", "$").lstrip("\N{ZERO WIDTH SPACE}") for tick in ticks]
    assert written == [*labels[:-1], "<U+65E5><U+672C>"]


def test_a_long_label_keeps_both_ends():
    lines = figure_text(f"runs/{'deep/' * 40}seed-7", width=20).splitlines()
    assert (len(lines), max(map(len, lines))) == (3, 20)
    assert lines[0].startswith("runs/")
    assert lines[-1].endswith("seed-7")
