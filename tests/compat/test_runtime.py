import importlib

import jax
import pytest

from msjax import compat


@pytest.fixture
def ms():
    compat.install()
    return importlib.import_module("mindspore")


def test_devices(ms):
    assert ms.hal.is_available("CPU")
    assert not ms.hal.is_available("Ascend")
    assert ms.device_context.ascend.device_count() == 0
    assert ms.device_context.cpu.device_count() == len(jax.local_devices(backend="cpu"))
    assert ms.hal.get_device_name(0, "CPU") == "cpu"
    with pytest.raises(ValueError, match="device_id"):
        ms.hal.get_device_name(0, "Ascend")
    with pytest.raises(RuntimeError, match="no memory statistics"):
        ms.runtime.memory_allocated("CPU")


@pytest.mark.cpu_only  # a GPU that has started takes no limit on its memory
def test_options_are_stored(ms):
    ms.device_context.ascend.op_precision.precision_mode("force_fp16")
    ms.device_context.ascend.op_precision.conv_allow_hf32(True)
    ms.runtime.set_memory(max_size="2GB")
    assert ms.get_context("ascend_config") == {"precision_mode": "force_fp16", "conv_allow_hf32": True}
    assert ms.get_context("max_device_memory") == "2GB"


def test_the_parameter_server_stays_off(ms):
    ms.context.set_ps_context(enable_ps=False)
    assert ms.get_ps_context("enable_ps") is False
    with pytest.raises(NotImplementedError, match="parameter server"):
        ms.set_ps_context(enable_ps=True)


def test_the_version_module(ms, v1):
    assert ms.version.__version__ == "1.8.0"


def test_operator_seeds_advance_and_restart(ms):
    def series(seed):
        ms.set_seed(seed)
        return [ms.common.seed._get_graph_seed(0, "dropout") for _ in range(2)]

    assert series(1) == series(1)
    assert len({*series(1), *series(2)}) == 4
