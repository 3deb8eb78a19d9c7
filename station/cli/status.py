"""`station status`."""

from datetime import timedelta
from pathlib import Path

import msgspec

from station.cli.asking import ask_station
from station.records.control import GetStatus
from station.records.messages import Status
from station.records.text import printable


def command(*, config: Path, json: bool = False) -> int:
    """Show the running station's state. Exits 0 if it is ready, 1 if it is not, and 2 if it does not answer.

    Parameters
    ----------
    config
        The station's TOML file.
    json
        Print the `status` message instead.
    """
    status = ask_station(config, GetStatus)
    print(msgspec.json.encode(status).decode() if json else describe(status))
    return 0 if status.ready else 1


def describe(status: Status) -> str:
    counters = status.counters
    judged = counters.passed + counters.failed
    share = f" (yield {counters.passed / judged:.1%})" if judged else ""
    verdicts = f"{counters.passed} pass + {counters.failed} fail + {counters.errors} error"
    rows = [
        ("shadow", status.shadow and f"rejecting NOTHING for {timedelta(seconds=round(status.shadow_left_s))} more"),
        ("model", f"{status.model.name} {status.model.sha256[:12]}" if status.model else "none"),
        ("program", status.program and str(status.program)),
        ("lot", status.lot),
        ("trigger", f"{status.trigger}, budget {status.budget_ms:g} ms"),
        ("camera", f"{status.fps:.1f} frames/s"),
        ("parts", f"{counters.triggers} = {verdicts}{share}"),
        ("dropped", ", ".join(f"{count} {kind}" for kind, count in status.dropped.items() if count)),
        ("up for", str(timedelta(seconds=round(status.uptime_s)))),
    ]
    lines = [f"{status.station}: {'READY' if status.ready else 'NOT READY'}"]
    lines += [f"  {label:8} {text}" for label, text in rows if text]
    for problem in (*status.faults, *status.alarms):
        lines += [
            f"{problem.severity.upper()} {problem.number} {problem.code}: {problem.message}",
            f"  {problem.advice}",
        ]
    return printable("\n".join(lines))
