"""The process that runs fits."""

import multiprocessing
import os
import signal
from contextlib import closing

from detector.learning.trainer import Trainer
from tests.support import wait_until


def test_ctrl_c_does_not_reach_a_trainer_even_while_it_starts():
    others = set(multiprocessing.active_children())
    with closing(Trainer(waited_for=True)) as trainer:
        answer = trainer.submit(os.getpid)
        (process,) = wait_until(lambda: set(multiprocessing.active_children()) - others)
        os.kill(process.pid, signal.SIGINT)
        assert answer.result(60) == process.pid
        assert signal.SIGINT in trainer.submit(signal.pthread_sigmask, signal.SIG_BLOCK, ()).result(60)
