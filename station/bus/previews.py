"""The frames that a running station sees, exactly as it inspects them.

A message is the topic, a `Preview` as JSON, and the raw pixels. `live` comes up to ten times a second, and
`judged` follows each result.
"""

from collections.abc import Sequence
from typing import Literal

import msgspec
import numpy as np

from station.bus.subscriber import subscribe
from station.errors import StationError
from station.records.messages import Preview
from station.records.photo import Pixels


def decode_preview(frames: Sequence[bytes]) -> tuple[Preview, Pixels]:
    _, header, raw = frames
    preview = msgspec.json.decode(header, type=Preview)
    return preview, np.frombuffer(raw, np.uint8).reshape(preview.height, preview.width)


def grab_frame(
    address: str, timeout_s: float = 3.0, kind: Literal["live", "judged"] = "live"
) -> tuple[Preview, Pixels]:
    """The next live frame, or the next that a trigger picks. The station needs no model for this."""
    with subscribe(address, [kind], backlog=1) as socket:
        if not socket.poll(round(timeout_s * 1000)):
            raise StationError("no picture came from the station; check that it runs and that its camera works")
        return decode_preview(socket.recv_multipart())
