"""Which faults, stops and alarms stand."""

from collections.abc import Callable, Iterable, Mapping

from station.records.faults import Problem


class Health:
    """Each source says what is wrong with it now. `changed(problem, stands)` hears of every difference."""

    def __init__(self, changed: Callable[[Problem, bool], None], latched: Iterable[Problem] = ()) -> None:
        self._changed = changed
        self._by_source: dict[str, dict[str, Problem]] = {"latched": {problem.code: problem for problem in latched}}
        self.faults: tuple[Problem, ...] = ()
        self.alarms: tuple[Problem, ...] = ()
        self._sort()

    @property
    def ready(self) -> bool:
        return not self.faults

    @property
    def stopped(self) -> bool:
        return any(fault.severity == "stop" for fault in self.faults)

    @property
    def latched(self) -> tuple[Problem, ...]:
        return tuple(self._by_source["latched"].values())

    def report(self, source: str, messages: Mapping[str, str]) -> None:
        """Replace what `source` last said. A problem whose message changes is still the same problem."""
        before = self._by_source.get(source, {})
        if messages == {code: problem.message for code, problem in before.items()}:
            return
        after = self._by_source[source] = {
            code: before[code].reworded(message) if code in before else Problem.now(code, message)
            for code, message in messages.items()
        }
        self._sort()
        for code in after.keys() - before.keys():
            self._changed(after[code], True)
        for code in before.keys() - after.keys():
            self._changed(before[code], False)

    def latch(self, code: str, message: str) -> None:
        """Raise a problem that stands until `reset`. The first cause is the one that is kept."""
        self.report("latched", {code: message} | {problem.code: problem.message for problem in self.latched})

    def reset(self) -> None:
        self.report("latched", {})

    def _sort(self) -> None:
        problems = [problem for source in self._by_source.values() for problem in source.values()]
        problems.sort(key=lambda problem: (problem.severity != "stop", problem.number))
        self.faults = tuple(problem for problem in problems if problem.severity != "alarm")
        self.alarms = tuple(problem for problem in problems if problem.severity == "alarm")
