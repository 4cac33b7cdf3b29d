"""The manual's commands are run with tiny budgets, and its links lead somewhere."""

import re
import shlex
from importlib.util import find_spec
from pathlib import Path

import pytest
import typer

from regret._cli import app

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("studies/**/README.md")])
TINY = "--preset quick --seeds 1 --steps 32 --head-steps 24 --episodes 2 --protocol paper"
USERS_OWN = re.compile(r"--agent|--encoder|folder=|\.py\b")


def commands():
    for page in PAGES:
        for block in re.findall(r"```sh\n(.*?)```", page.read_text("utf-8"), re.DOTALL):
            for line in block.replace("\\\n", " ").splitlines():
                if line.startswith("regret "):
                    yield shlex.join(shlex.split(line, comments=True)[1:])


COMMANDS = sorted(set(commands()))


@pytest.mark.parametrize("line", COMMANDS)
def test_every_command_has_those_options(line):
    name, *arguments = shlex.split(line)
    parsed = typer.main.get_command(app).commands[name].make_context(name, arguments)
    assert not parsed.args


@pytest.mark.parametrize(
    "line", [c for c in COMMANDS if c.startswith("decompose") and not USERS_OWN.search(c)]
)
def test_a_split_that_needs_no_file_runs(command, request, line):
    if "dmc/" in line:
        request.getfixturevalue("renderer" if "-pixels" in line else "dm_control")
    if "procgen/" in line and not find_spec("procgen"):
        pytest.skip("It needs Procgen.")
    short = "" if "dmc/" in line else "--learner ppo:envs=2,rollout=16"
    outcome = command(f"{line} {TINY} {short}")
    assert outcome.exit_code == 0, outcome.stderr
    assert "report.html" in outcome.output


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_to_files(page):
    links = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text("utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []
