"""LCUS-type USB relay boards. They have no timer and give no reply."""

from station.config.station import StationConfig
from station.plc.outputs import OutputDialogue
from station.plc.port import Port

START = 0xA0
COMMAND_GAP_NS = 2_000_000


class RelayBoard(OutputDialogue):
    def __init__(self, station: StationConfig) -> None:
        super().__init__(station)
        self.reply_ns = self.config.wire_ns(4)

    def take_turn(self, port: Port, now_ns: int) -> None:
        if (switch := self.next_switch(now_ns)) is None:
            return
        command = (START, switch.output, int(switch.on))
        self.quiet_ns = now_ns + self.reply_ns + COMMAND_GAP_NS
        sent = False
        try:
            sent = port.send_by(bytes((*command, sum(command) & 0xFF)), switch.by_ns)
        finally:
            self.switched(switch, sent)
