"""Runs each row in a process of its own, so that rows neither help nor hurt each other."""

import multiprocessing
import os
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

import psutil

from benchmarks.setting import Results, Setting

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["benchmarks.rows"])


class RunningRow:
    def __init__(self, measure: Callable[[Setting], Results], setting: Setting) -> None:
        setting.folder.mkdir()
        self._log = setting.folder / "log.txt"
        self._results, sender = _CONTEXT.Pipe(duplex=False)
        self._process = _CONTEXT.Process(target=_work, args=(measure, setting, sender, str(self._log)))
        self._process.start()
        sender.close()

    def finish(self, deadline: float) -> dict[str, Any]:
        """The variants that were measured by `deadline`, and under `error` why the others were not."""
        results: dict[str, Any] = {}
        try:
            while self._results.poll(max(0, deadline - time.monotonic())):
                if (message := self._results.recv()) is None:
                    return results
                results[message[0]] = message[1]
            return results | {"error": "out of time"}
        except EOFError:
            return results | {"error": f"the process died: {self._log.read_text(errors='replace')[-500:]}"}
        finally:
            self.stop()

    def stop(self) -> None:
        """End the process with its loader and compiler workers."""
        if self._process.is_alive():
            with suppress(psutil.NoSuchProcess):
                for child in psutil.Process(self._process.pid).children(recursive=True):
                    child.kill()
            self._process.kill()
        self._process.join()


def _work(measure: Callable[[Setting], Results], setting: Setting, sender: Connection, log: str) -> None:
    descriptor = os.open(log, os.O_WRONLY | os.O_CREAT)
    for stream in (1, 2):
        os.dup2(descriptor, stream)
    multiprocessing.set_start_method(None, force=True)  # Loader workers start as they would for a user.
    try:
        for result in measure(setting):
            sender.send(result)
    except Exception:  # One broken row must not cost the others.
        sender.send(("error", traceback.format_exc(limit=-3)))
    sender.send(None)
