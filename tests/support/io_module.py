"""Stand-ins for the devices that a station drives, written from their wire formats alone."""

import struct
import threading
import time

from station.sim.serial_port import PtyPort


def crc(message):
    value = 0xFFFF
    for byte in message:
        value ^= byte
        for _ in range(8):
            value = value >> 1 ^ (0xA001 if value & 1 else 0)
    return message + value.to_bytes(2, "little")


class Device:
    """`frames` has every command heard, and `writes` the (time, output, level) of those that switch."""

    size = 0

    def __init__(self, path):
        self.port = PtyPort(path)
        self.frames, self.writes = [], []
        self._closed = False
        self._thread = threading.Thread(target=self._listen, daemon=True)
        self._thread.start()

    def levels(self, output):
        return [level for _, number, level in self.writes if number == output]

    def pulse_times(self, output):
        return [at for at, number, level in self.writes if number == output and level]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._closed = True
        self._thread.join()
        self.port.unplug()

    def _listen(self):
        pending = b""
        while not self._closed:
            pending += self.port.read(0.02)
            while len(pending) >= self.size:
                frame, pending = pending[: self.size], pending[self.size :]
                self.frames.append(frame)
                self._obey(frame)


class RelayBoard(Device):
    size = 4

    def _obey(self, frame):
        if frame[0] == 0xA0 and frame[3] == sum(frame[:3]) % 256:
            self.writes.append((time.monotonic(), frame[1], bool(frame[2])))


class IoModule(Device):
    """Modbus unit 1, with eight coils and Waveshare's timed writes. It obeys but says nothing while `mute`."""

    size = 8
    inputs = 0
    mute = False

    def _obey(self, frame):
        unit, function, address, value = struct.unpack(">BBHH", frame[:6])
        if unit != 1 or crc(frame[:6]) != frame:
            return
        if address & 0xFF >= 8:
            reply = bytes([1, function | 0x80, 2])
        elif function == 5:
            self.writes.append((time.monotonic(), address & 0xFF, address >> 8 == 2 or value == 0xFF00))
            reply = frame[:6]
        else:
            reply = bytes([1, function, 1, self.inputs >> address & (1 << value) - 1])
        if not self.mute:
            self.port.write(crc(reply))
