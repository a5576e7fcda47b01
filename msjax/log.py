"""`mindspore.log`: the standard library's logging, set up from MindSpore's `GLOG_*` variables at its first use.

`debug`, `info`, `warning`, `error` and `critical` take a message and its `%` arguments. `GLOG_v` is the least level
shown, from 0 for `debug` to 4, and by default 2. Lines go to standard error, or with `GLOG_logtostderr=0` to a file
under `GLOG_log_dir`.

>>> ms.log.info("loaded %d rows", 128)
"""

from __future__ import annotations

import functools
import logging
import os
from typing import Any

from msjax.base.files import make_private_folder, private

__all__ = ["debug", "info", "warning", "error", "critical", "get_level", "get_log_config"]

_LEVELS = (logging.DEBUG, logging.INFO, logging.WARNING, logging.ERROR, logging.CRITICAL)


def _number(variable: str, default: int, most: float = float("inf")) -> int:
    text = os.environ.get(variable, "").strip() or str(default)
    if not text.isdecimal() or int(text) > most:
        raise ValueError(f"{variable}={text!r} must be a whole number from 0 to {most}. Correct it, or unset it.")
    return int(text)


def _config() -> dict[str, Any]:
    config: dict[str, Any] = {"GLOG_v": str(_number("GLOG_v", 2, 4))}
    config["GLOG_logtostderr"] = str(_number("GLOG_logtostderr", 1, 1))
    if config["GLOG_logtostderr"] == "0":
        if not (folder := os.environ.get("GLOG_log_dir")):  # noqa: SIM112
            raise ValueError("GLOG_logtostderr=0 sends the log to a file. Set GLOG_log_dir to a folder for it.")
        rank = _number("RANK_ID", _number("OMPI_COMM_WORLD_RANK", 0))
        config["GLOG_log_dir"] = os.path.join(os.path.realpath(folder), f"rank_{rank}", "logs")
        config["logger_maxBytes"] = _number("logger_maxBytes", 50 << 20)
        config["logger_backupCount"] = _number("logger_backupCount", 30)
        config["GLOG_stderrthreshold"] = str(_number("GLOG_stderrthreshold", 2, 4))
    return config


@functools.cache
def _started() -> tuple[logging.Logger, dict[str, Any]]:
    config, logger = _config(), logging.getLogger("msjax")
    handlers: list[logging.Handler] = [logging.StreamHandler()]
    if "GLOG_log_dir" in config:
        from logging.handlers import RotatingFileHandler

        class PrivateFiles(RotatingFileHandler):
            def _open(self) -> Any:
                return open(self.baseFilename, "a", encoding="utf-8", opener=private)

        make_private_folder(config["GLOG_log_dir"])
        path = os.path.join(config["GLOG_log_dir"], f"mindspore.log.{os.getpid()}")
        handlers[0].setLevel(_LEVELS[int(config["GLOG_stderrthreshold"])])
        handlers.append(PrivateFiles(path, "a", config["logger_maxBytes"], config["logger_backupCount"]))
    for handler in handlers:
        handler.setFormatter(logging.Formatter("[%(levelname)s] %(asctime)s [%(filename)s:%(lineno)d] %(message)s"))
        logger.addHandler(handler)
    logger.setLevel(_LEVELS[int(config["GLOG_v"])])
    logger.propagate = False
    return logger, config


def _get_logger() -> logging.Logger:
    return _started()[0]


def get_level() -> str:
    """Return the level as MindSpore writes it: "0" for debug up to "4" for critical."""
    return _started()[1]["GLOG_v"]


def get_log_config() -> dict[str, Any]:
    """Return the settings in force, by the names of their variables."""
    return dict(_started()[1])


def _log(level: int, msg: Any, args: tuple[Any, ...], options: dict[str, Any]) -> None:
    _started()[0].log(level, msg, *args, stacklevel=options.pop("stacklevel", 1) + 2, **options)


def debug(msg: Any, *args: Any, **kwargs: Any) -> None:
    _log(logging.DEBUG, msg, args, kwargs)


def info(msg: Any, *args: Any, **kwargs: Any) -> None:
    _log(logging.INFO, msg, args, kwargs)


def warning(msg: Any, *args: Any, **kwargs: Any) -> None:
    _log(logging.WARNING, msg, args, kwargs)


def error(msg: Any, *args: Any, **kwargs: Any) -> None:
    _log(logging.ERROR, msg, args, kwargs)


def critical(msg: Any, *args: Any, **kwargs: Any) -> None:
    _log(logging.CRITICAL, msg, args, kwargs)
