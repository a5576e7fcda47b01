import jax
import pytest

import msjax as ms
from msjax import profiler
from msjax.compat import native


def traces(folder):
    return list(folder.rglob("*.xplane.pb"))


def test_the_trace_holds_what_ran_between_start_and_analyse(tmp_path):
    x = ms.ops.ones(3)
    recorder = ms.Profiler(output_path=tmp_path, start_profile=False, is_detail=True)
    ms.ops.sinh(x)
    recorder.start()
    ms.ops.cosh(x)
    recorder.analyse()
    recorder.analyse()
    (trace,) = traces(tmp_path)
    planes = jax.profiler.ProfileData.from_file(str(trace)).planes
    events = " ".join(event.name for plane in planes for line in plane.lines for event in line.events)
    assert "cosh" in events
    assert "sinh" not in events


def test_a_schedule_records_its_active_steps(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plan, saved = profiler.schedule(wait=1, warmup=1, active=2, repeat=2, skip_first=1), []
    assert [plan(step).value for step in range(11)] == [0, 0, 1, 2, 3, 0, 1, 2, 3, 0, 0]
    with profiler.profile(schedule=plan, on_trace_ready=lambda p: saved.append(p.step_num)) as recorder:
        for _ in range(11):
            recorder.step()
    assert saved == [5, 9]
    assert traces(tmp_path / "data")


def test_a_handler_names_the_folder(tmp_path):
    with profiler.profile(on_trace_ready=profiler.tensorboard_trace_handler(str(tmp_path), "w")):
        pass
    assert traces(tmp_path / "w")


def test_an_unknown_option_is_refused():
    with pytest.raises(TypeError, match="outputpath"):
        ms.Profiler(outputpath="x")


def test_the_steps_that_a_library_marks(tmp_path):
    recorder = ms.Profiler(output_path=tmp_path)
    for _ in range(2):
        native._framework_profiler_step_start()
        native._framework_profiler_step_end()
    recorder.analyse()
    planes = jax.profiler.ProfileData.from_file(str(*traces(tmp_path))).planes
    assert [event.name for plane in planes for line in plane.lines for event in line.events].count("step") == 2
