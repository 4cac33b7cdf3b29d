"""The notebook leads from a pixel checkpoint to a repaired file."""

import json
from pathlib import Path

import pytest

import regret

NOTEBOOK = Path(__file__).parents[2] / "examples" / "pixels.ipynb"


def test_the_notebook_finds_the_lost_ball_and_wins_it_back(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "__main__"}
    for cell in json.loads(NOTEBOOK.read_text("utf-8"))["cells"]:
        if cell["cell_type"] == "code":
            exec("".join(cell["source"]), names)
    assert names["found"].lost == {"ball_x": "grey", "ball_y": "grey"}
    assert names["caught"] >= 27

    # The split's report says the same, and its folder is explained from its own pairs.
    brief = names["result"].to_dict()["explained"]
    assert brief["sentence"].endswith("are lost at grey.")
    assert brief["sentence"] in Path("runs/catch/report.html").read_text("utf-8")
    again = regret.explain(names["Catch"], run="runs/catch", agent=names["Network"])
    assert again.lost == names["found"].lost
    assert again.to_dict()["moments"] == brief["moments"]
    with pytest.raises(regret.InputError, match="Give --test again"):
        regret.explain(names["Catch"], run="runs/catch", agent=names["Network"], steps=1000)
