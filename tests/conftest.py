import gc
import itertools
import os

import jax
import numpy as np
import pytest

import msjax as ms
from msjax.base import errors, versions
from msjax.runtime import context


def pytest_addoption(parser):
    parser.addoption("--all-dtypes", action="store_true", help="check every sample in every dtype, fully optimised")


def pytest_configure(config):
    """Nearly all of a run is the compiling of tiny programs, so the quick one has XLA optimise them less."""
    config.addinivalue_line("markers", "cpu_only: the test is of what msjax does only on a CPU")
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # the workers share a GPU
    os.environ["MSJAX_CACHE_MB"] = "0"  # tests leave the user's cache folder alone
    if not config.getoption("--all-dtypes"):
        jax.config.update("jax_disable_most_optimizations", True)
        if jax.__version__.startswith("0.10."):  # XLA aborts on a flag that it no longer knows
            os.environ.setdefault("XLA_FLAGS", "--xla_cpu_use_fusion_emitters=false")


_finished = itertools.count(1)


def pytest_collection_finish():
    gc.freeze()
    gc.set_threshold(50_000)


def pytest_runtest_setup(item):
    if item.get_closest_marker("cpu_only") and jax.default_backend() != "cpu":
        pytest.skip("it needs the CPU as the default device")


def pytest_runtest_logfinish():
    """Drop compiled programs now and then. Thousands of them take gigabytes, and slow every garbage collection."""
    if next(_finished) % 200 == 0:
        jax.clear_caches()


@pytest.fixture(autouse=True)
def _fresh_settings(monkeypatch):
    """Start each test in PyNative mode under 2.10, seeded, and with a fallback from graph mode being an error."""
    monkeypatch.setenv("MSJAX_STRICT_GRAPH", "1")
    monkeypatch.setattr(versions, "version", "2.10")
    monkeypatch.setattr(versions, "dropped", {})
    monkeypatch.setattr(context, "options", context.options | {"mode": ms.PYNATIVE_MODE})
    # So that a GPU too raises a check of values at its call, and convolves in true float32.
    ms.set_context(pynative_synchronize=True, gpu_config={"conv_allow_tf32": jax.default_backend() == "cpu"})
    monkeypatch.setattr(errors, "_warned", set())
    ms.set_seed(0)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def v1(monkeypatch):
    """Behave as under MSJAX_API=1.8."""
    monkeypatch.setattr(versions, "version", "1.8")
    monkeypatch.setattr(versions, "is_chosen", True)


@pytest.fixture
def graph_mode():
    ms.set_context(mode=ms.GRAPH_MODE)


@pytest.fixture(params=[ms.PYNATIVE_MODE, ms.GRAPH_MODE], ids=["pynative", "graph"])
def mode(request):
    ms.set_context(mode=request.param)
    return request.param


@pytest.fixture
def fallback_allowed(monkeypatch):
    monkeypatch.delenv("MSJAX_STRICT_GRAPH")
