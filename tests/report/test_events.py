import pytest
from report.samples import AWKWARD_LABELS, every_shape, findings
from tensorboard.backend.event_processing.event_multiplexer import EventMultiplexer

from regret._report import event_files


def write_tensorboard(runs, folder):
    for name, content in event_files(runs):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def read(folder):
    return EventMultiplexer().AddRunsFromDirectory(str(folder)).Reload()


def test_tensorboard_reads_the_curves_and_the_means(tmp_path):
    folder = tmp_path / "mes données"
    for _ in range(2):  # Exporting again must not double the points.
        write_tensorboard(every_shape(), folder)
    events = read(folder)
    curve = [(e.step, e.value) for e in events.Scalars("HideDoor/seed-2", "curves/fresh")]
    assert curve == [(0, 0.5), (25_000, 1.25), (50_000, 1.5)]
    assert events.Scalars("Negative/summary", "mean/GR_rec")[0].value == pytest.approx(-0.15)
    assert events.Scalars("Same/seed-0", "final/R_dec")[0].value == pytest.approx(0.58)
    assert "mean/R_dec" not in events.Runs()["Encoder/summary"]["scalars"]


def test_each_label_gets_a_folder_of_its_own_inside_the_target(tmp_path):
    labels = [*AWKWARD_LABELS, "../up", "/root", "..", "", "same", "same", "Same", "x" * 400]
    write_tensorboard([findings(label) for label in labels], tmp_path / "events")
    assert [path.name for path in tmp_path.iterdir()] == ["events"]
    assert len({path.name.lower() for path in (tmp_path / "events").iterdir()}) == len(labels)
