"""What the station's processes use."""

import psutil


def family(station_process):
    """The process, then its children."""
    process = psutil.Process(station_process.pid)
    return [process, *process.children()]


def resident_mb(processes):
    return sum(process.memory_info().rss for process in processes) / 1e6


def descriptors(processes):
    return sum(process.num_fds() for process in processes)


def cpu_s(processes):
    return sum(sum(process.cpu_times()[:2]) for process in processes)
