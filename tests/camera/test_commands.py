"""`station capture` and `station doctor`."""

import shutil
import subprocess
import sys
from itertools import pairwise

import numpy as np
import pytest

from station.records.geometry import Geometry
from station.sim.serial_port import PtyPort
from station.store.geometry_file import read_geometry
from station.store.images import list_images, read_image
from tests.support.commands import run_station
from tests.support.waiting import wait_until


@pytest.fixture
def configure(tmp_path, part_folder, model_file):
    shutil.copyfile(model_file, tmp_path / "active.model")
    port = PtyPort(tmp_path / "plc")

    def write(camera="", line="budget_ms = 3000", source=part_folder / "train", plc="plc"):
        (tmp_path / "station.toml").write_text(
            f'[camera]\nsource = "{source}"\n{camera}\n[model]\n[line]\n{line}\n[plc]\nport = "{plc}"\n'
            f'[bus]\nresults = "ipc://{tmp_path}/bus"\n[history]\nmin_free_mb = 1\n'
        )
        return "--config", tmp_path / "station.toml"

    yield write
    port.unplug()


def test_capture_adds_corrected_images_and_keeps_one_geometry_to_a_folder(configure, folder, pictures, tmp_path):
    out, config = tmp_path / "taught é", configure("roi = [8, 4, 32, 40]", source=folder)
    assert run_station("capture", out, *config, "--count", 3, input="").returncode == 0
    assert run_station("capture", out, *config, "--when", "enter", input="\n\n").stdout.count(".png") == 2
    saved = [read_image(path) for path in list_images(out)]
    assert len(saved) == 5 and np.array_equal(saved[:3], [pixels[4:44, 8:40] for pixels in pictures[:3]])
    assert read_geometry(out) == Geometry(64, 48, roi=(8, 4, 32, 40))
    refused = run_station("capture", out, *configure(source=folder), input="")
    assert refused.returncode == 2 and "use a new folder" in refused.stderr and len(list_images(out)) == 5


def test_capture_names_a_missing_camera(configure, tmp_path):
    done = run_station("capture", tmp_path / "out", *configure(source="gone"), input="")
    assert done.returncode == 2 and "gone: No such file" in done.stderr and not (tmp_path / "out").exists()


def test_capture_takes_the_triggered_frames_of_a_station_with_no_model(make_line, tmp_path):
    line = make_line(model=None)
    line.wait_status(lambda status: [fault.code for fault in status.faults] == ["model-missing"])
    command = ["capture", tmp_path, "--config", line.config_file, "--when", "trigger", "--count", "3"]
    with subprocess.Popen([sys.executable, "-m", "station", *command]) as capture:
        try:
            wait_until(lambda: line.present() and capture.poll() is not None)
        finally:
            capture.kill()
    assert capture.returncode == 0 and len(list_images(tmp_path)) == 3 and read_geometry(tmp_path) == Geometry(240, 180)


def test_a_model_taught_from_captured_images_refuses_another_geometry(configure, part_folder, tmp_path):
    config = configure('field = "top"')
    run_station("capture", tmp_path / "good", *config, "--count", 12, input="")
    run_station("train", part_folder / "part.toml", tmp_path / "good", "--out", tmp_path / "active.model")
    sound = run_station("doctor", *config)
    assert sound.returncode == 0 and "a verdict needs" in sound.stdout, sound.stdout
    changed = run_station("doctor", *configure('field = "bottom"', line="budget_ms = 40"))
    assert changed.returncode == 1
    assert "top field, but the camera gives 240×180, bottom field" in changed.stdout
    assert "Set [line] budget_ms to" in changed.stdout


def test_doctor_reports_every_problem_with_a_fix(configure, tmp_path):
    config = configure(source="no-camera", plc="no-port")
    (tmp_path / "active.model").write_bytes(b"junk")
    (tmp_path / "history").write_text("a file")
    done = run_station("doctor", *config)
    lines = done.stdout.splitlines()
    problems = {line.split()[1]: after for line, after in pairwise(lines) if line.startswith("problem")}
    assert done.returncode == 1 and list(problems) == ["model", "camera", "serial", "disk"]
    assert all("Fix: " in after for after in problems.values())


def test_doctor_does_not_disturb_a_running_station(line):
    done = run_station("doctor", "--config", line.config_file)
    assert done.returncode == 0 and "it is running, and ready" in done.stdout, done.stdout
    assert line.present().accepted
