"""BasicSR's logger, made usable before a run's folder exists and more than once in a process."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from logging.handlers import BufferingHandler
from typing import Any

from basicsr.utils import MessageLogger, get_root_logger
from basicsr.utils.logger import initialized_logger


class Log:
    """Holds messages back until BasicSR opens the log file."""

    def __init__(self) -> None:
        self.held = BufferingHandler(capacity=2**31)

    def open(self, **arguments: Any) -> logging.Logger:
        """Stands in for `get_root_logger`."""
        if "log_file" not in arguments:
            return get_root_logger(**arguments)
        records = list(self.held.buffer)
        _reset()
        logger = get_root_logger(**arguments)
        # Under our launcher, every model takes any number of sets.
        logger.addFilter(lambda record: not str(record.msg).startswith("Multiple validation datasets"))
        for record in records:
            if logger.isEnabledFor(record.levelno):
                logger.handle(record)
        return logger


@contextmanager
def held_log() -> Iterator[Log]:
    log, logger = Log(), _reset()
    initialized_logger[logger.name] = True
    logger.addHandler(log.held)
    logger.setLevel(logging.INFO)
    logger.propagate = False
    try:
        yield log
    finally:
        _reset()


class ProgressLogger(MessageLogger):
    """BasicSR's line for each `print_freq` iterations."""

    def __init__(self, opt: dict[str, Any], start_iter: int, tb_logger: Any) -> None:
        super().__init__(opt, start_iter, tb_logger)
        self.exp_name = opt["name"].replace("debug", "Debug")  # That word would switch TensorBoard off.
        self.max_iters += 1  # Or the last line's estimate is "-1 day".


def _reset() -> logging.Logger:
    logger = logging.getLogger("basicsr")
    initialized_logger.pop(logger.name, None)
    logger.filters.clear()
    for handler in logger.handlers[:]:
        logger.removeHandler(handler)
        handler.close()
    return logger
