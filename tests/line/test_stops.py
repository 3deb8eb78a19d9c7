from station.config.line import LineConfig
from station.line.health import Health
from station.line.sensor import Sensor
from station.line.sequencer import Trigger
from station.line.stops import StopRules

MS = 1_000_000


def rules(**settings):
    health = Health(lambda *_: None)
    return StopRules(LineConfig(**settings), health.latch), health


def test_a_run_of_fails_is_ended_by_a_pass_but_not_by_an_error():
    stops, health = rules(stop_after_fails=3)
    for verdict in ("fail", "fail", "pass", "fail", "error", "fail"):
        stops.answered("tag", verdict, 0)
    assert health.ready
    stops.answered("tag", "fail", 0)
    assert [fault.code for fault in health.faults] == ["consecutive-fails"]


def test_each_reject_needs_its_own_confirmation_after_it():
    stops, health = rules(confirm_reject_ms=500)
    stops.reject_seen()
    stops.answered("a", "fail", 0)
    stops.answered("b", "error", 100 * MS)
    stops.reject_seen()
    stops.tick(600 * MS)
    assert health.ready
    stops.tick(601 * MS)
    assert health.faults[0].message.endswith("part b")


def test_reset_clears_stops_but_not_a_fault_whose_cause_remains():
    changes = []
    health = Health(lambda problem, stands: changes.append((problem.code, stands)))
    health.report({"camera-lost": "gone"})
    health.report({"camera-lost": "still gone"})
    health.latch("pulse-missed", "first")
    health.latch("pulse-missed", "second")
    assert [fault.message for fault in health.faults] == ["first", "still gone"]
    health.reset()
    assert changes == [("camera-lost", True), ("pulse-missed", True), ("pulse-missed", False)]
    assert not health.ready


def test_a_sensor_counts_a_bouncing_part_once_and_ignores_one_that_was_already_there():
    sensor = Sensor(debounce_ns=10, active_low=False)
    levels = {0: 1, 5: 0, 20: 0, 25: 1, 27: 0, 29: 1, 60: 0, 62: 1, 64: 0, 90: 0, 95: 1}
    parts = [sensor.sample(bool(level), at, at + 1) for at, level in levels.items()]
    assert list(filter(None, parts)) == [Trigger(20, 26), Trigger(90, 96)]


def test_an_active_low_sensor_triggers_on_the_falling_level():
    sensor = Sensor(debounce_ns=0, active_low=True)
    assert [bool(sensor.sample(level, 0, 1)) for level in (True, False, True)] == [False, True, False]


def test_a_second_bad_model_file_is_announced_too():
    raised = []
    health = Health(lambda problem, stands: raised.append(problem.message))
    for message in ("truncated", "too new"):
        health.report({"model-refused": message})
        health.latch("pulse-missed", "late")
    assert raised == ["truncated", "late", "too new"]
