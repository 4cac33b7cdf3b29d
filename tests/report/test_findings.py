import json
from pathlib import Path

import pytest
from report.samples import every_shape, swept

from regret._base.findings import Findings

ROOT = Path(__file__).parents[2]
STORED = [*ROOT.glob("tests/runs/**/result.json"), ROOT / "studies/results/table2/result.json"]


def holds(whole, part):
    if isinstance(part, dict):
        return all(key in whole and holds(whole[key], value) for key, value in part.items())
    if isinstance(part, list):
        return all(holds(*pair) for pair in zip(whole, part, strict=True))
    return whole == part


@pytest.mark.parametrize("file", STORED, ids=lambda file: file.parent.name)
def test_the_types_hold_all_that_a_release_stored(file):
    data = json.loads(file.read_bytes())
    for row in data.get("rows", [data]):
        assert holds(Findings.from_json(row).to_json(), row)


def test_findings_come_back_from_json_as_they_were():
    for run in [*every_shape(), swept(0.5, facts={"taught": [1]})]:
        assert Findings.from_json(json.loads(json.dumps(run.to_json()))) == run


def test_a_wrong_type_is_named_by_its_place():
    data = swept(1).to_json()
    data["curves"][1]["steps"] = "many"
    with pytest.raises(ValueError, match=r"curves\[1\]\.steps"):
        Findings.from_json(data)
