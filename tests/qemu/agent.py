#!/usr/bin/python3
"""Runs in the guest: each line from the host is a shell command, answered with its exit code and output."""

import json
import subprocess
from pathlib import Path

with Path("/dev/virtio-ports/agent").open("r+b", buffering=0) as port:
    for line in port:
        done = subprocess.run(
            ["bash", "-ec", json.loads(line)], stdin=subprocess.DEVNULL, capture_output=True, text=True
        )
        reply = json.dumps([done.returncode, done.stdout, done.stderr]).encode() + b"\n"
        while reply:
            reply = reply[port.write(reply) :]
