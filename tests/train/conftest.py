import logging

import pytest

from msjax import log
from msjax.train.checkpoint.disk import background


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    background.finish()


@pytest.fixture
def logged(caplog, monkeypatch):
    """What msjax logs, which does not reach the root logger."""
    log.get_level()
    monkeypatch.setattr(logging.getLogger("msjax"), "handlers", [caplog.handler])
    return caplog
