"""The TensorBoard log, written by the caller's own thread.

`SummaryWriter` writes from a thread that dies on a full disk, after which training waits for ever
on that thread's queue.
"""

import contextlib
import time
from collections.abc import Callable, Iterator, Mapping

from etils import epath
from tensorboardX.event_file_writer import EventsWriter
from tensorboardX.proto.event_pb2 import Event, SessionLog
from tensorboardX.proto.summary_pb2 import Summary

from interp_jax.errors import writing

_FLUSH_SECONDS = 30

Log = Callable[[int, Mapping[str, float]], None]


@contextlib.contextmanager
def event_log(folder: epath.Path, first_step: int) -> Iterator[Log]:
    """Gives `log(step, values)`."""
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        events = EventsWriter(str(folder / "events"))
        # This hides what a crashed run logged after its last checkpoint.
        restart = SessionLog(status=SessionLog.START)
        events.write_event(Event(wall_time=time.time(), step=first_step, session_log=restart))
    flushed = time.monotonic()

    def log(step: int, values: Mapping[str, float]) -> None:
        nonlocal flushed
        scalars = [Summary.Value(tag=f"train/{k}", simple_value=v) for k, v in values.items()]
        with writing(folder):
            event = Event(wall_time=time.time(), step=step, summary=Summary(value=scalars))
            events.write_event(event)
            if time.monotonic() - flushed > _FLUSH_SECONDS:
                events.flush()
                flushed = time.monotonic()

    try:
        yield log
    finally:
        with writing(folder):
            events.close()
