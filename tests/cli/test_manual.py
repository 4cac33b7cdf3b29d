"""The manual builds, its reference is whole, and its tutorial does what it says."""

import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_the_manual_builds_and_its_reference_has_every_public_name(tmp_path):
    build = [sys.executable, "-m", "mkdocs", "build", "--site-dir", tmp_path]
    done = subprocess.run(build, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    _, *parts = re.split(
        r'<h\d id="(regret[\w.]*)"', (tmp_path / "reference.html").read_text("utf-8")
    )
    entries = dict(zip(parts[::2], parts[1::2], strict=True))
    listed = re.findall(
        r"^(regret\.[\w.]+)(?:\((?:\d+: )?(\w+))?", (ROOT / "tests/public.txt").read_text(), re.M
    )
    missing = [(n, arg) for n, arg in listed if n not in entries or arg not in entries[n]]
    assert missing == []


def test_the_tutorial_leads_from_a_checkpoint_to_a_figure(command):
    page, names = (ROOT / "docs/tutorial.md").read_text("utf-8"), {}
    for language, code in re.findall(r"```(\w+)\n(.*?)```", page, re.DOTALL):
        if language == "python":
            exec(code, names)
        elif code.startswith("regret "):
            outcome = command(code.removeprefix("regret ").replace("\\\n", " "))
            assert outcome.exit_code == 0, outcome.stderr
    summary = names["result"].summary
    assert summary["V_train"]["mean"] > 90
    assert summary["GR_rec"]["mean"] < 0.2 < 0.8 < summary["GR_dec"]["mean"]
    assert names["before"] < 20 < 80 < names["after"]
    assert Path("split.pdf").read_bytes().startswith(b"%PDF")
    assert r"\toprule" in Path("table.tex").read_text("utf-8")
