"""A disk that is full, space that comes back, and drafts that do not stay."""

import os
import shutil
import signal
import subprocess
import sys
import tarfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from hashkin import backend
from hashkin.drafts import draft_folder
from hashkin.engine.core import Engine
from hashkin.engine.maintenance import Maintenance
from hashkin.settings import Settings
from tests.cli.running import Commands
from tests.engine.support import NAME, answers, contents, count_rows, write
from tests.faults.full_disk import write_wide

ROOT = Path(__file__).parents[2]
OWN_MOUNTS = ["unshare", "--map-root-user", "--mount"]
# The command, but stopping itself as it is about to finish or to read its draft.
STOPPING = """
import os, signal
from hashkin.cli import main
from hashkin.store import backup
backup.unseal = os.fsync = lambda _: os.kill(os.getpid(), signal.SIGSTOP)
main()
"""


def test_a_service_starts_on_a_full_disk_and_room_can_be_made(tmp_path):
    if not shutil.which("unshare") or subprocess.call([*OWN_MOUNTS, "true"]):
        pytest.skip("needs a mount namespace")
    program = [sys.executable, "-m", "tests.faults.full_disk", tmp_path]
    subprocess.run([*OWN_MOUNTS, *program], cwd=ROOT, check=True)


def database_bytes(data):
    return sum(
        path.stat().st_size for path in data.glob("hashkin.db*") if "reserve" not in path.name
    )


def add_and_delete(engine):
    for turn in range(4):
        write_wide(engine, turn)
    backend.delete_collection(engine, "large")
    assert database_bytes(engine.settings.data) > 6_000_000


def test_a_deleted_collections_space_comes_back_by_itself(tmp_path):
    with Engine(Settings(data=tmp_path)) as engine:
        add_and_delete(engine)
        Maintenance(engine).tick()
        assert database_bytes(tmp_path) < 500_000


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])
def test_an_earlier_releases_file_shrinks_by_one_command_and_then_by_itself(tmp_path, release):
    with tarfile.open(ROOT / f"tests/fixtures/{release}.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    data = tmp_path / "data"
    with Engine(Settings(data=data)) as engine:
        size, before = database_bytes(data), contents(engine)
        add_and_delete(engine)
        Commands(data).text("vacuum")
        assert database_bytes(data) < size + 200_000
        add_and_delete(engine)
        Maintenance(engine).tick()
        assert database_bytes(data) < size + 200_000
        assert contents(engine) == before


def test_vacuum_removes_what_was_deleted(engine, database_url):
    write(engine, 20)
    write(engine, 5, "kept")
    backend.delete_collection(engine, NAME)
    Commands(engine.settings.data, database_url).text("vacuum")
    assert count_rows(engine, "vectors") == 5


@pytest.mark.parametrize(
    ("command", "number"),
    [("backup", signal.SIGTERM), *((own, signal.SIGKILL) for own in ("restore", "export"))],
)
def test_drafts_go_then_or_with_the_next_run_and_never_a_live_runs(tmp_path, command, number):
    source, folder = Commands(tmp_path / "source"), tmp_path / "out"
    folder.mkdir()
    with Engine(source.settings) as engine:
        write(engine, 20)
        answers(engine)
    source.text("backup", tmp_path / "saved")
    arguments = [folder / "stopped.jsonl", "--data", source.settings.data]
    if command == "restore":
        arguments = [tmp_path / "saved", "--data", folder]
    with subprocess.Popen([sys.executable, "-c", STOPPING, command, *arguments]) as process:
        try:
            assert os.WIFSTOPPED(os.waitpid(process.pid, os.WUNTRACED)[1])
            (draft,) = folder.glob(".*")
            held = sorted(draft.iterdir())
            source.text("export", folder / "meanwhile.jsonl")
            assert sorted(draft.iterdir()) == held
            process.send_signal(number)
            process.send_signal(signal.SIGCONT)
            assert process.wait() != 0
        finally:
            process.kill()
    assert draft.exists() == (number == signal.SIGKILL)
    source.text("backup", folder / "next")
    assert [*folder.glob(".*"), *folder.glob("stopped*")] == []


def test_drafts_made_at_once_spare_each_other(tmp_path):
    def use(number):
        with draft_folder(tmp_path) as folder:
            (folder / "draft").write_text(str(number))
            return int((folder / "draft").read_text())

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(use, range(100))) == list(range(100))
    assert list(tmp_path.iterdir()) == []
