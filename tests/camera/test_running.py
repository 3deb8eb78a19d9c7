"""Camera faults and the vision trigger, through the real daemon."""

import os
import signal
import time
from pathlib import Path

import cv2
import pytest

from station.records.faults import KINDS
from station.sim.assembly import Defect
from station.sim.boards import small_board
from tests.support.moving_belt import MovingBelt
from tests.support.waiting import wait_until

BAD = Defect("r1", "missing")


def has_fault(code):
    return lambda status: code in [fault.code for fault in status.faults]


def test_each_camera_fault_is_named_answered_with_error_and_recovered_from(make_line):
    line = make_line(camera={"timeout_ms": 1000})
    faults = {
        "frozen": "camera-frozen",
        "no-signal": "camera-no-signal",
        "hung": "camera-hung",
        "unplugged": "camera-lost",
    }
    for fault, code in faults.items():
        assert line.present().accepted
        line.camera.fault = fault
        line.wait_status(has_fault(code))
        assert line.present().reply[:2] == ("E", KINDS[code].number)
        line.camera.fault = None
        line.wait_ready()
    assert line.present(BAD).reply.verdict == "F"


def test_frames_of_a_good_part_that_waited_through_a_stall_do_not_pass_the_next(line):
    assert line.present().accepted
    children = Path(f"/proc/{line.station.pid}/task/{line.station.pid}/children")
    os.kill(capture := int(children.read_text()), signal.SIGSTOP)
    time.sleep(0.5)
    line.plc.trigger(tag := line.bring(BAD))
    time.sleep(0.1)
    os.kill(capture, signal.SIGCONT)
    assert line.plc.reply(tag, 10).verdict in "FE"


def test_a_part_that_never_leaves_the_picture_stops_passing(line):
    line.bring()
    time.sleep(1)
    assert line.wait_ready()
    verdicts = []
    for tag in "abcd":
        line.plc.trigger(tag)
        verdicts.append(line.plc.reply(tag, 10).verdict)
    assert verdicts == ["P", "P", "E", "E"]
    line.wait_status(has_fault("camera-frozen"))
    line.bring()
    line.wait_ready()
    assert line.present().accepted


@pytest.mark.parametrize(("source", "direction_deg"), [("belt.avi", 180), ("belt", 90)])
def test_the_vision_trigger_needs_no_other_setting(make_line, tmp_path, source, direction_deg):
    scene = MovingBelt(small_board(), ("good", "slab", "good", "good", "defective"), direction_deg, 7, 0.3, lead=1.5)
    video = cv2.VideoWriter(str(tmp_path / "belt.avi"), cv2.VideoWriter.fourcc(*"FFV1"), 100, (240, 180), False)
    (tmp_path / "belt").mkdir()
    for number, pixels in enumerate(scene.pictures()):
        video.write(pixels)
        cv2.imwrite(str(tmp_path / "belt" / f"{number:04}.png"), pixels)
    video.release()
    line = make_line(camera={"source": str(tmp_path / source), "fps": 60}, line={"trigger": "vision"})
    first = line.status.seq + 2
    tags = [str(seq) for seq in range(first, first + 10)]
    wait_until(lambda: line.listen(0.1) and tags[-1] in line.results, 60)
    results = [line.results[tag] for tag in tags]
    assert "".join("-b"[result.components[0].status != "missing"] for result in results) in "b-bbb" * 3
    assert 4 <= sum(result.verdict == "pass" for result in results) <= 6  # of six good parts, under other light
