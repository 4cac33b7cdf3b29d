"""Table 3: Table 1's agents, the two extremes, and the released variant of HideDoor."""

from functools import partial

from regret._api.study import Study
from regret.studies._built_in import BuiltInStudy
from regret.studies._maze_tables import maze_exhibits


def _declare(preset: str) -> Study:
    prefilters = {name: name for name in ("OneHot", "Identity", "HideColors", "HideDoor", "Blind")}
    prefilters["HideDoor, released"] = "HideDoor:released=True"
    agents = {label: {"prefilter": prefilter} for label, prefilter in prefilters.items()}
    return Study("KeyDoorTrain", "KeyDoorTest", agents=agents)


STUDY = BuiltInStudy(_declare, partial(maze_exhibits, "table3"))

if __name__ == "__main__":
    print(STUDY.run())
