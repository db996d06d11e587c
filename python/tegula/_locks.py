"""A lock that a forked child can use."""

import os
import threading


class ProcessLock:
    """A reentrant lock for a module's global. A child does not wait for its parent's threads."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        os.register_at_fork(after_in_child=self._forget_other_threads)

    def _forget_other_threads(self) -> None:
        if self._lock.acquire(blocking=False):
            self._lock.release()
        else:
            self._lock = threading.RLock()

    def acquire(self) -> None:
        self._lock.acquire()

    def release(self, *_: object) -> None:
        self._lock.release()

    __enter__, __exit__ = acquire, release
