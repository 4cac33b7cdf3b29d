"""Table 1: over- and under-specific representations in the key-door maze."""

from functools import partial

from regret import Study
from regret.studies._maze_tables import maze_exhibits, maze_facts

STUDY = Study(
    "KeyDoorTrain",
    "KeyDoorTest",
    prefilters=("Identity", "HideColors", "HideDoor"),
    facts=maze_facts,
    exhibits=partial(maze_exhibits, "table1"),
)

if __name__ == "__main__":
    print(STUDY.run())
