import itertools
import json

import pytest

from clusterspark import InputError
from clusterspark.pipeline.output import SIGNATURE, OutputFolder
from clusterspark.pipeline.storage import Location

FILES = ("assignments/part-0", "assignments/part-1", "model/data/part-0", "metrics.json")


class Killed(BaseException):
    pass


def publish(spark, path, run, files=FILES):
    folder = OutputFolder(Location.of(spark, str(path)))
    folder.prepare(True, [])
    with folder.staging() as staging:
        for file in files:
            (staging / file).write_text(json.dumps({SIGNATURE: run}))


def runs_in(path):
    present = [path / file for file in FILES if (path / file).exists()]
    return [json.loads(file.read_text())[SIGNATURE] for file in present]


def kill_after(patch, operations):
    """Lets that many changes to the file system through, and none after them."""
    calls = itertools.count()

    def mortal(method):
        def call(*args):
            if next(calls) >= operations:
                raise Killed
            return method(*args)

        return call

    for name in ("write_text", "move_to", "delete"):
        patch.setattr(Location, name, mortal(getattr(Location, name)))


def test_a_run_killed_at_any_point_loses_nothing(spark, tmp_path, monkeypatch):
    outcomes = []
    for operations in itertools.count():
        out = tmp_path / str(operations)
        publish(spark, out, "old")
        with monkeypatch.context() as patch:
            kill_after(patch, operations)
            try:
                publish(spark, out, "new")
                break
            except Killed:
                pass
        if (out / "_SUCCESS").exists():
            assert runs_in(out) in (["old"] * 4, ["new"] * 4)
        OutputFolder(Location.of(spark, str(out))).prepare(True, [])
        assert (out / "_SUCCESS").exists()
        outcomes.append(tuple(runs_in(out)))
        publish(spark, out, "next")
        assert runs_in(out) == ["next"] * 4
        assert not (out / "_clusterspark").exists()
    assert set(outcomes) == {("old",) * 4, ("new",) * 4}


def test_a_rename_that_was_cut_short_is_completed(spark, tmp_path):
    for file in ("from/sub/a", "from/b", "to/sub/c", "to/b"):
        (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / file).write_text(file)
    Location.of(spark, f"{tmp_path}/from").move_to(Location.of(spark, f"{tmp_path}/to"))
    found = {str(p.relative_to(tmp_path)): p.read_text() for p in tmp_path.rglob("[abc]")}
    assert found == {"to/sub/a": "from/sub/a", "to/sub/c": "to/sub/c", "to/b": "from/b"}


def test_a_rerun_replaces_all_of_its_own_entries_and_no_others(spark, tmp_path):
    (tmp_path / ".gitkeep").touch()
    publish(spark, tmp_path, "old")
    (tmp_path / "notes.txt").write_text("mine")
    publish(spark, tmp_path, "new", files=["metrics.json"])
    assert runs_in(tmp_path) == ["new"]
    assert (tmp_path / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize("file", ["notes.txt", "metrics.json", "model/weights", "_SUCCESS"])
def test_a_foreign_folder_is_refused(spark, tmp_path, file):
    (tmp_path / file).parent.mkdir(exist_ok=True)
    (tmp_path / file).write_text("{}")
    with pytest.raises(InputError, match="not a clusterspark run"):
        publish(spark, tmp_path, "new")
    assert (tmp_path / file).read_text() == "{}"


def test_an_input_reached_through_a_link_is_protected(spark, tmp_path):
    publish(spark, tmp_path / "out", "old")
    (tmp_path / "link").symlink_to(tmp_path / "out/assignments")
    with pytest.raises(InputError, match="which this job reads"):
        OutputFolder(Location.of(spark, f"{tmp_path}/out")).prepare(
            True, [Location.of(spark, f"{tmp_path}/link")]
        )


def test_a_run_that_was_overtaken_publishes_nothing(spark, tmp_path):
    def overtaken():
        with OutputFolder(Location.of(spark, str(tmp_path))).staging() as staging:
            publish(spark, tmp_path, "second")
            (staging / "metrics.json").write_text("half a run")

    with pytest.raises(InputError, match="Another run took over"):
        overtaken()
    assert runs_in(tmp_path) == ["second"] * 4
