"""What a projection adds to a rehearsal, and what it leaves out."""

from dataclasses import replace

from parspade.scaling.timing import Costs, Timing

ASSUMPTIONS = (
    "The run's tasks were timed one by one on one core, and handed out as they would be to that many.",
    "What the main process does around them keeps its one-core time, and so does starting and ending it.",
    "Python's lock, starting workers, handing out tasks and the disk's speed were measured here, and count.",
    "Workers don't compete for the memory's bandwidth or for caches. Real runs can be slower.",
)


def project(rehearsed: Timing, costs: Costs) -> Timing:
    """The rehearsal's wait for the disk is taken out, and the disk's own speed is the limit."""
    committed = max((task.end for task in rehearsed.tasks), default=0)
    began = {task.phase: task.start for task in reversed(rehearsed.tasks)}
    flushed = [
        began.get(phase, committed) + size / costs.disk_bytes_per_second
        for phase, size in rehearsed.written.items()
    ]
    longer = max([committed - rehearsed.disk_seconds, *flushed]) - committed
    seconds = {
        name: value + longer * (name in ("write", "total")) for name, value in rehearsed.seconds.items()
    }
    return replace(rehearsed, seconds=seconds, peak_bytes=None)
