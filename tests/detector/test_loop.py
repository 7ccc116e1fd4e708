"""The scoring loop, against a source that the test controls."""

import threading
from dataclasses import replace
from types import SimpleNamespace

from detector.learning.policy import LearningPolicy
from detector.stream import loop
from detector.stream.loop import Loop, Status
from detector.stream.worker import Worker
from producers.core.notices import HostSummary
from tests.detector.incidents.flows import batch, flow_model, ordinary
from tests.support import wait_until


class Scripted:
    share, health = 1.0, {}

    def __init__(self, *batches):
        self.waiting, self.accepted_at = list(batches), []

    @property
    def finished(self):
        return not self.waiting

    def poll(self, limit):
        return self.waiting.pop(0)

    def accept(self):
        self.accepted_at.append(len(self.waiting))

    def commit(self, worker_state):
        return True

    def on_release(self, commit):
        pass


def loop_over(source, flush=lambda: None):
    model, sink = flow_model(), SimpleNamespace(write=lambda stream, lines: None, flush=flush)
    return Loop(source, sink, Worker(model, sink, LearningPolicy(), False, None, 0), lambda: model, Status())


def test_notices_alone_move_the_commit_on_but_never_past_a_run_of_rejections():
    notice = HostSummary(sensor="s", address="10.0.0.1", inside=True, first=1, last=2, sessions=5)
    notices = replace(batch(ordinary(1)).take(slice(0)), notices=(notice,))
    source = Scripted(notices, batch([{"ts": "never"}]), notices, batch(ordinary(1)))
    loop_over(source).run()
    assert source.accepted_at == [3, 0]


def test_a_loop_that_stands_still_is_unready_until_it_moves(monkeypatch):
    monkeypatch.setattr(loop, "STALL_SECONDS", 0.05)
    monkeypatch.setattr(loop, "COMMIT_SECONDS", 0)
    released, seen = threading.Event(), []
    running = loop_over(Scripted(batch(ordinary(1)), None), flush=released.wait)
    poll = running.source.poll
    running.source.poll = lambda limit: seen.append(running.status.unready) or poll(limit)
    (thread := threading.Thread(target=running.run, daemon=True)).start()
    wait_until(lambda: running.status.sessions and (running.notice_stall() or running.status.unready))
    assert "stood still" in running.status.unready
    released.set()
    thread.join()
    assert seen == [None, None]
