import os
import subprocess
import sys

import pytest

from msjax.runtime import compile_cache

PROGRAM = """
import jax, msjax as ms
hits = []
{}
jax.monitoring.register_event_listener(lambda event, **_: hits.append(event.endswith("cache_hits")))
print((ms.Tensor([1.0, 2.0]) * 3).tolist(), sum(hits), jax.config.values["jax_persistent_cache_min_compile_time_secs"])
"""
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="XDG_CACHE_HOME moves the folder on Linux alone")


def run(home, context="", **variables):
    kept = {name: value for name, value in os.environ.items() if "CACHE" not in name or name.startswith("PYTHON")}
    done = subprocess.run(
        [sys.executable, "-W", "error", "-c", PROGRAM.format(context)],
        env=kept | {"XDG_CACHE_HOME": str(home), "MSJAX_NO_TUNING": "1"} | variables,  # so that kernels compile
        capture_output=True, text=True,
    )  # fmt: skip
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


@linux_only
@pytest.mark.cpu_only  # for a GPU, XLA keeps files of its own in the folder
def test_a_second_process_finds_an_eager_kernel_and_damage_costs_only_time(tmp_path):
    assert run(tmp_path) == "[3.0, 6.0] 0 0"
    assert run(tmp_path) == "[3.0, 6.0] 1 0"
    folder = tmp_path / "msjax" / "programs"
    assert folder.stat().st_mode & 0o077 == 0
    for entry in folder.iterdir():
        entry.write_bytes(entry.read_bytes()[:100])
    assert run(tmp_path) == "[3.0, 6.0] 0 0"
    assert run(tmp_path) == "[3.0, 6.0] 1 0"
    assert not any(path.stat().st_mode & 0o077 for path in tmp_path.rglob("*"))


@linux_only
def test_the_context_moves_the_cache_and_turns_it_off_after_it_has_been_used(tmp_path):
    moved = f"ms.set_context(compile_cache_path={str(tmp_path / 'moved')!r})"
    run(tmp_path / "home", f"{moved}; ms.Tensor(1.0).exp(); ms.set_context(enable_compile_cache=False)")
    assert [path.parts[-4] for path in tmp_path.rglob("*-cache")] == ["moved"]


@linux_only
def test_a_folder_that_others_can_write_is_not_used(tmp_path):
    (folder := tmp_path / "msjax" / "programs").mkdir(parents=True)
    folder.chmod(0o777)
    assert run(tmp_path) == "[3.0, 6.0] 0 1.0"


@linux_only
def test_the_switch_the_users_own_cache_and_an_unusable_folder_leave_jax_as_it_was(tmp_path):
    assert run(tmp_path, MSJAX_CACHE_MB="0") == "[3.0, 6.0] 0 1.0"
    assert run(tmp_path, JAX_COMPILATION_CACHE_DIR=str(tmp_path / "own")) == "[3.0, 6.0] 0 1.0"
    assert not (tmp_path / "msjax").exists()
    (tmp_path / "msjax").write_text("a file, where the folder would go")
    assert run(tmp_path) == "[3.0, 6.0] 0 1.0"


def test_trimming_keeps_the_entries_used_last(tmp_path):
    for name, used, written in [("old", 1, 1), ("read", 9, 2), ("middle", 3, 3), ("new", 5, 5)]:
        (path := tmp_path / f"{name}-cache").write_bytes(bytes(100))
        os.utime(path, (used, written))
    (tmp_path / "notes.txt").write_bytes(bytes(1000))
    compile_cache.trim(tmp_path, 250)
    assert {path.name for path in tmp_path.iterdir()} == {"read-cache", "new-cache", "notes.txt"}


def test_a_limit_that_is_no_number_is_named(monkeypatch):
    monkeypatch.setenv("MSJAX_CACHE_MB", "2GB")
    with pytest.raises(ValueError, match="MSJAX_CACHE_MB='2GB'"):
        compile_cache._limit()
