import io
import sys
import threading

import pytest

import msjax as ms
from msjax.transforms import notice


class Screen(io.StringIO):
    def __init__(self, is_terminal):
        super().__init__()
        self.isatty, self.flushed = lambda: is_terminal, threading.Event()

    def flush(self):
        self.flushed.set()


@pytest.mark.parametrize("is_terminal", [True, False])
def test_a_long_compilation_says_so_once_and_only_on_a_terminal(monkeypatch, is_terminal):
    monkeypatch.setattr(sys, "stderr", screen := Screen(is_terminal))
    monkeypatch.setattr(notice, "PATIENCE", 0)
    compile_ = ms.transforms.compiled.Programs._compile

    def slowly(*args):
        screen.flushed.wait(30 if is_terminal else 0.1)
        return compile_(*args)

    monkeypatch.setattr(ms.transforms.compiled.Programs, "_compile", slowly)
    doubled = ms.jit(lambda x: x * 2)
    assert [float(doubled(ms.Tensor(x))) for x in (1.0, 2.0)] == [2, 4]
    assert screen.getvalue().count("compiling '<lambda>'") == is_terminal
