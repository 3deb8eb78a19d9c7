"""What relay boards and I/O modules have in common: the station times their outputs itself."""

from station.config.line import to_ns
from station.config.station import StationConfig
from station.line.actuator import Actuator, LifeSigns, Switch
from station.line.sequencer import NEVER
from station.plc.dialogue import Answer, Dialogue, LineState
from station.plc.port import Port
from station.records.messages import Output


class OutputDialogue(Dialogue):
    """Subclasses put one switch at a time on the wire, and set `quiet_ns` to when the next may follow."""

    def __init__(self, station: StationConfig, sampling_ns: int = 0) -> None:
        assert station.plc is not None
        super().__init__(station.plc, station.photo_eye)
        timed = station.plc.module == "waveshare"
        window_ns = to_ns(station.actuator.window_ms) + sampling_ns
        self.sampling_ns = sampling_ns
        self.actuator = Actuator(
            station.actuator, station.pulse_output, to_ns(station.pulse_delay_ms), window_ns, timed
        )
        self.quiet_ns = 0
        self._output = station.pulse_output
        self._life_signs = LifeSigns(station.actuator, timed)

    @property
    def next_ns(self) -> int:
        return max(self.quiet_ns, 0 if self._life_signs.owed else self.actuator.next_ns)

    @property
    def settled(self) -> bool:
        return self.actuator.next_ns == NEVER and not self._life_signs.owed

    @property
    def owes_reject(self) -> bool:
        return self.actuator.owes_reject

    def restart(self) -> None:
        super().restart()
        self.actuator.rest_now()
        self._life_signs.repeat()

    def answer(self, port: Port | None, answer: Answer) -> Output:
        return "scheduled" if self.actuator.schedule(answer.seq, answer.trigger, answer.accept) else "none"

    def speak(self, port: Port | None, state: LineState, now_ns: int) -> None:
        self._life_signs.show(state.ready, state.shadow_left_s > 0)
        if port and now_ns >= self.quiet_ns:
            self.take_turn(port, now_ns)
        self.actuator.expire(now_ns)
        self.signals.extend(self.actuator.reports)
        self.actuator.reports.clear()

    def wind_down(self) -> list[int]:
        return self.actuator.abandon()

    def take_turn(self, port: Port, now_ns: int) -> None:
        raise NotImplementedError

    def next_switch(self, now_ns: int) -> Switch | None:
        return self.actuator.next_switch(now_ns) or self._life_signs.next_switch(now_ns)

    def switched(self, switch: Switch, confirmed: bool) -> None:
        if switch.output == self._output:
            self.actuator.switched(switch, confirmed)
