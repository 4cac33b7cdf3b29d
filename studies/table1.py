"""Table 1: over- and under-specific representations in the key-door maze."""

from functools import partial

from regret._api.study import Study
from regret.studies._built_in import BuiltInStudy
from regret.studies._maze_tables import maze_exhibits


def _declare(preset: str) -> Study:
    return Study("KeyDoorTrain", "KeyDoorTest", prefilters=("Identity", "HideColors", "HideDoor"))


STUDY = BuiltInStudy(_declare, partial(maze_exhibits, "table1"))

if __name__ == "__main__":
    print(STUDY.run())
