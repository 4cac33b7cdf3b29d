"""Table 3: Table 1's agents, the two extremes, and the released variant of HideDoor."""

from functools import partial

from regret import Study
from regret.studies._maze_tables import maze_exhibits, maze_facts

_PREFILTERS = {name: name for name in ("OneHot", "Identity", "HideColors", "HideDoor", "Blind")}
_PREFILTERS["HideDoor, released"] = "HideDoor:released=True"

STUDY = Study(
    "KeyDoorTrain",
    "KeyDoorTest",
    agents={label: {"prefilter": prefilter} for label, prefilter in _PREFILTERS.items()},
    facts=maze_facts,
    exhibits=partial(maze_exhibits, "table3"),
)

if __name__ == "__main__":
    print(STUDY.run())
