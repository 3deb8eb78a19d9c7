"""Triggers over a pty against a folder of images: each reply must equal the published result and `station inspect`.

python -m benchmarks.triggers FILE.model FOLDER [--triggers 200]
"""

import argparse
import json
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from station.sim.boards import small_board
from station.sim.line import SimulatedLine


def offline_verdicts(model_file, folder):
    command = [sys.executable, "-m", "station", "inspect", model_file, folder, "--json"]
    lines = map(json.loads, subprocess.run(command, capture_output=True, text=True).stdout.splitlines())
    return {Path(line["image"]).name: (line["verdict"], line["score"]) for line in lines}


def trigger_parts(line, count):
    """Returns each trigger's reply and published result. The pauses put triggers at every phase of the camera."""
    pauses, answers = random.Random(0), []
    for number in range(count):
        time.sleep(pauses.uniform(0, 1 / line.config.camera.fps))
        line.plc.trigger(tag := f"part-{number}")
        answers.append((line.plc.reply(tag, 10), line.result(tag)))
    return answers


def agrees(reply, result, offline):
    if reply is None or result is None or result.image is None:
        return False
    same_verdict = reply.verdict == result.verdict[0].upper() and reply.code == result.code
    return same_verdict and (result.verdict, result.score) == offline[Path(result.image).name]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model_file", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--triggers", type=int, default=200)
    arguments = parser.parse_args()
    offline = offline_verdicts(arguments.model_file, arguments.folder)
    settings = {"camera": {"source": str(arguments.folder.absolute()), "fps": 30}}
    with (
        tempfile.TemporaryDirectory() as folder,
        SimulatedLine(Path(folder), small_board(), arguments.model_file, settings) as line,
    ):
        line.start()
        line.wait_ready()
        answers = trigger_parts(line, arguments.triggers)
    replies = [reply for reply, _ in answers if reply]
    agreeing = sum(agrees(reply, result, offline) for reply, result in answers)
    latencies_ms = [reply.latency_ms for reply in replies]
    print(f"{len(answers)} triggers, {len(replies)} replies {dict(Counter(reply.verdict for reply in replies))}")
    print(f"{agreeing} equal to the published result and to `station inspect`; {len(line.plc.strays)} stray replies")
    print(f"trigger to reply: median {statistics.median(latencies_ms):.1f} ms, most {max(latencies_ms):.1f} ms")
    sys.exit(agreeing < len(answers) or bool(line.plc.strays))


if __name__ == "__main__":
    main()
