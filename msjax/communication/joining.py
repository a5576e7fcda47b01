"""Joining a job through `jax.distributed`, and leaving it."""

from __future__ import annotations

import atexit
import contextlib
import gc
import ipaddress
import os
import socket
import sys
import zlib
from collections.abc import Iterator
from pathlib import Path

import jax

from msjax.base.jax_internals import Tracer, clear_backends, gloo_listening_on
from msjax.core.state import rebind
from msjax.core.tensor import Tensor
from msjax.runtime import context, devices, process_groups
from msjax.runtime.process_groups import ARRIVALS, Place, number_from
from msjax.runtime.processes import liveness, multiprocess, store
from msjax.runtime.processes.watchdog import patience


def join(place: Place) -> None:
    """Connect to the other processes, and start JAX's backends with the devices of them all."""
    if place.host is None:
        raise RuntimeError(
            "This job spans several hosts. Set MASTER_ADDR to the address of rank 0's, in every process."
        )
    if folder := os.environ.get(ARRIVALS):
        with contextlib.suppress(OSError):
            Path(folder, str(place.rank)).touch()
    with _tensors_set_aside():
        devices.take_own_gpu(place.local_rank)
        if not jax.distributed.is_initialized():
            _connect(place, place.host)
    process_groups.joined = place
    liveness.start(place.host)
    # Gloo gives the ranks 30 s to meet for their first message, so that is sent while they are in step.
    host = zlib.crc32(socket.gethostname().encode()) >> 1
    process_groups.hosts = tuple(theirs for theirs, _ in multiprocess.announce(tuple(range(place.size)), host))
    atexit.register(_leave, os.getpid())


def _connect(place: Place, host: str) -> None:
    try:
        family, _, _, _, coordinator = socket.getaddrinfo(host, place.port, type=socket.SOCK_STREAM)[0]
        if place.rank == 0:  # gRPC would share a port that another job holds
            socket.create_server(coordinator[:2], family=family).close()
        own = str(coordinator[0])
        if not ipaddress.ip_address(own).is_loopback:
            with socket.socket(family, socket.SOCK_DGRAM) as route:  # this picks a route, and sends nothing
                route.connect(coordinator)
                own = route.getsockname()[0]
    except OSError as error:
        raise RuntimeError(
            f"The job cannot meet at {host}, port {place.port}: {error}. Choose another address or port, by msrun's "
            "--master_addr and --master_port, or by MASTER_ADDR and MASTER_PORT."
        ) from None
    address = f"[{coordinator[0]}]:{place.port}" if family == socket.AF_INET6 else f"{coordinator[0]}:{place.port}"
    jax.config.update("jax_enable_preemption_service", False)  # it would swallow SIGTERM
    jax.distributed.initialize(
        address,
        place.size,
        place.rank,
        cluster_detection_method="deactivate",
        initialization_timeout=number_from("MS_TOPO_TIMEOUT", default=600),
        heartbeat_timeout_seconds=liveness.timeout(),
        shutdown_timeout_seconds=patience(),
        coordinator_bind_address=address,
    )
    with gloo_listening_on(own):
        devices.request(context.options["device_target"], 0)
        devices.current()


@contextlib.contextmanager
def _tensors_set_aside() -> Iterator[None]:
    """Stop JAX's backends, which must start after the job has met, and keep the Tensors made so far on the host."""
    if jax.distributed.is_initialized():
        yield
        return
    tensors = [x for x in gc.get_objects() if issubclass(type(x), Tensor)] if devices.has_started() else []
    tensors = [x for x in tensors if isinstance(getattr(x, "_value", None), jax.Array)]
    tensors = [x for x in tensors if not isinstance(x._value, Tracer) and not x._value.is_deleted()]
    for tensor in tensors:
        rebind(tensor, jax.device_get(tensor._value).copy())
    jax.config.update("jax_default_device", None)
    clear_backends()
    try:
        yield
    finally:
        for tensor in tensors:
            rebind(tensor, devices.put(tensor._value))


def _ended_by_exception() -> bool:
    """Python keeps the exception that nothing caught. Debuggers leave ones there too, from below the top frame."""
    trace = getattr(sys, "last_traceback", None)
    return trace is not None and trace.tb_frame.f_back is None


def _leave(pid: int) -> None:
    """Tell any rank that waits at a collective that this one will not come."""
    if os.getpid() != pid:
        return
    sys.stdout.flush()
    sys.stderr.flush()
    if _ended_by_exception():
        os._exit(1)  # JAX's own exit would wait for the others, and they for this one
    everyone = tuple(range(process_groups.joined.size))
    store.say_farewell()
    try:
        while any(plan != multiprocess.LEAVING for plan, _ in multiprocess.announce(everyone, multiprocess.LEAVING)):
            pass
    except RuntimeError as error:
        print(error, file=sys.stderr, flush=True)
        os._exit(1)  # JAX's own exit would wait for the rank that is lost
    liveness.stop()
