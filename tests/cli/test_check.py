import json
import os
import subprocess
import sys
import textwrap

import pytest

from msjax.cli.check import calls, differences, names, sources
from msjax.cli.check.findings import check
from msjax.cli.main import main

IMPORTS = "import mindspore as ms\nfrom mindspore import nn, ops\n"


@pytest.fixture
def read(tmp_path):
    def _read(source):
        (tmp_path / "a.py").write_text(IMPORTS + textwrap.dedent(source))
        report = check([str(tmp_path)])
        assert not report.unreadable
        return report

    return _read


def lines(findings):
    return sorted({finding.line for finding in findings})


# A line that ends in "# missing" or "# guarded" must be reported so, and no other line at all.
PROGRAMS = {
    "imports": """
        import mindspore.nn.optim, mindspore.ops.operations as P
        import mindspore.nope.deeper as deeper  # missing
        import mindspore.nn.Dense  # missing
        from mindspore.common.initializer import (
            Normal as N,
            Nope,  # missing
        )
        from .mindspore import anything
        from mindspore_lite import other
        mindspore.nn.Dense, P.Add, N, Nope.x, deeper.y, ms.float32, ms.Tensor.asnumpy, ms.version.__version__
        P.Nope()  # missing
        ms.Tensor.nope  # missing
        ms.float32.nope  # missing
        getattr(ops, "nope")  # missing
    """,
    "star": """
        from mindspore.nn import *
        Dense(1, 1), len, __file__
        Dense.nope  # missing
        Nope(1)  # missing
        def f(Nope): return Nope, later
        later = 1
    """,
    "two stars": """
        from mindspore.nn import *
        from mine import *
        Mine()
    """,
    "rebinding": """
        P = ops.operations
        a, b = nn, P
        b.Add, a.Dense
        a.Add  # missing
        (c := b).Add
        c.Nope  # missing
        P = object()
        P.anything
        ops.mine = len
        ops.mine([])
        ops.nope.x = 1  # missing
    """,
    "scopes": """
        def f(nn, *ops, default=ms.nope):  # missing
            return nn.x, ops.x, lambda ms: ms.x
        def g():
            late.Nope  # missing
            for nn in []: nn.x
            with open("") as ops: ops.x
            def inner(): return nn.x
        class A(nn.Nope):  # missing
            nn = 1
            nn.real
            def method(self): return nn.Nope  # missing
        [nn.x for nn in nn.Nope]  # missing
        [ops.x for ops in []]
        ops.nope  # missing
        f"{ops.nope}"  # missing
        import mindspore.nn as late
        def uses(): return lazy.nope  # missing
        def loads():
            global lazy
            import mindspore as lazy
        def matches():
            match 1:
                case [nn]: nn.x
    """,
    "branches": """
        if flag:
            room = nn
        else:
            room = ops
        room.Dense, room.Add
        room.Nope  # missing
        if flag:
            import torch.nn as either
        else:
            import mindspore.nn as either
        either.Module  # guarded
    """,
    "exceptions": """
        try:
            from mindspore import nope  # guarded
            import mindspore.gone  # guarded
            import mindspore as maybe
            HAS = True
        except (ImportError, OSError):
            from mindspore import old  # missing
            HAS = False
            maybe = None
        nope.x
        ms.gone.x  # guarded
        maybe.absent  # missing
        if HAS:
            ms.other  # guarded
        try:
            ms.x  # guarded
            def later(): ms.x  # missing
        except AttributeError:
            pass
        try:
            ms.x  # missing
        except ImportError:
            pass
        try:
            ms.x  # missing
        except Exception:
            raise
        with contextlib.suppress(AttributeError):
            ms.x  # guarded
    """,
    "tests of the release": """
        from settings import MS_VERSION
        new = parse(ms.__version__) >= parse("2.0")
        if new:
            ms.x  # missing
        else:
            ms.y  # guarded
        ops.x if hasattr(ops, "x") else None  # guarded
        hasattr(ops, "x") and ops.x()  # guarded
        getattr(ops, "x", None)
        if MS_VERSION < "2":
            ms.x  # guarded
        if hasattr(self, "x") or args.version:
            ms.x  # missing
        if TYPE_CHECKING:
            from mindspore import Nope  # guarded
        def f():
            if not hasattr(ms, "x"):
                return
            ms.x()  # guarded
        def h():
            if not new:
                return ms.x  # guarded
            ms.y  # missing
        major, minor = ms.__version__.split(".")[:2]
        if tuple(map(int, ms.__version__.split(".")[:2])) < (2, 3) or ms.__version__.startswith("1."):
            def old(): ms.x  # guarded
        elif hasattr(ops, "relu"):
            ms.x  # missing
        else:
            ms.x  # guarded
        if int(major) > 1 or is_recent(ms.__version__):
            ms.x  # guarded
        def g():
            if not new:
                raise RuntimeError
            ms.x()  # missing
    """,
    "arguments": """
        nn.Dense(1, 2, has_bias=False, **more), ops.ReduceSum(keep_dims=True), ops.add(*pair)
        ops.interpolate(x, sizes=(2, 2), mode="bilinear")
        nn.Dense(1, 2, bias=False)  # missing
        ops.ReduceSum(keepdims=True)  # missing
        ops.exp(x, y)  # missing
        ms.export(net, x, file_name="a", file_format="AIR")  # missing
        ms.export(net, x, file_name="a", file_format="MINDIR")
        ms.export(net, x, file_name="a", file_format=args.format)
        ms.export(net, x, file_name="a", file_format="STABLEHLO")
        ms.set_context(mode=0, precompile_only=False)
        ms.context.set_context(nope=1)  # missing
        ms.get_context("mode"), ms.get_context("device_target"), ms.get_context(key)
        ms.get_context("nope")  # missing
        ms.get_auto_parallel_context(attr_key="nope")  # missing
        ms.set_auto_parallel_context(pipeline_stages=2)
        ms.set_ps_context(enable_ps=True)  # missing
        try:
            ops.exp(x, out=y)  # guarded
        except TypeError:
            pass
    """,
}


@pytest.mark.parametrize("subject", PROGRAMS)
def test_exactly_the_marked_lines_are_reported(read, subject):
    report, text = read(PROGRAMS[subject]), (IMPORTS + PROGRAMS[subject]).splitlines()
    for mark, found in (("# missing", report.missing), ("# guarded", report.guarded)):
        assert lines(found) == [number for number, line in enumerate(text, 1) if line.endswith(mark)], mark


def test_options_with_no_effect(read):
    report = read("ms.set_context(mode=0, save_graphs=True)\nms.device_context.cpu.op_tuning.threads_num(2)")
    assert [x.name for x in sorted(report.no_effect)] == [
        "set_context(save_graphs=)",
        "device_context.threads_num(...)",
    ]
    assert not report.missing


@pytest.mark.parametrize(
    ("ambiguous", "settled"),
    [
        ("ops.max(x, 1)", "ops.max(x, 1, keep_dims=True)"),
        ("ops.functional.argmin(x)", "ops.argmin(x, 0)"),
        ("ops.split(x, 1, 2)", "ops.split(x, axis=1, output_num=2)"),
        ("nn.BCELoss()", "nn.BCELoss(None, 'mean')"),
        ("nn.Conv2d(1, 1, 1, weight_init='ones', has_bias=True)", "nn.Conv2d(1, 1, 1, weight_init='ones')"),
        ("x.max(1)", "import numpy; numpy.max(x); x.max(axis=1)"),
        ("class Net(nn.Cell): pass", "class Net(nn.Cell): ms.set_context(mode=1)"),
        ("ops.min(x, 1, True)", "ops.min(x, 1, keepdims=True)"),
        ("ms.__version__ >= '2.2'", "parse(ms.__version__) >= parse('2.2'), ms.__version__ == '2.2.0'"),
        ("v = ms.__version__; '1.9' < v", "v = torch.__version__; '1.9' < v"),
        ("float(ms.__version__[:3]) > 2.1", "int(ms.__version__[0]) > 1"),
        ("x.repeat(2)", "ms.dataset.MnistDataset(path).repeat(2)"),
        ("def f(x): x.repeat(2)", "def f(x): x = x.repeat(2); return x.batch(4)"),
        ("x = ms.Tensor(1); x.repeat(n)", "x = create_dataset(); y = x.take(3); y.repeat(n)"),
        ("self.table.repeat(2)", "self.train_ds.repeat(2)"),
        ("f = lambda x: x.batch(2); g = lambda x: x.repeat(2)", "f = lambda x: x.repeat(2).batch(2)"),
        ("x = np.ones(2); x = ms.Tensor(x); x.repeat(2)", "x = np.ones(2); x.repeat(2); y.asnumpy().max(1)"),
        ("x.norm(1)", "self.norm(x)"),
        ("model.eval(data)", "net.eval(); model.eval(data, None, False)"),
        ("ms.set_context(device_id=0)", "ms.set_context(device_id=0); ms.set_context(mode=0)"),
    ],
)
def test_calls_with_two_meanings(read, ambiguous, settled):
    assert lines(read(ambiguous).differs) == [3]
    assert not read(settled).differs


@pytest.mark.parametrize(
    ("source", "version"),
    [
        ("", "2.10"),
        ("import mindspore.dataset.transforms.c_transforms", "1.8"),
        ("ms.ms_function", "1.8"),
        ("ms.ms_function, nn.Dropout(p=0.1)", "2.0"),
        ("ms.ms_function, nn.CellDict", "2.2"),
        ("ops.SameTypeShape, ms.mint.add", "2.10"),
        ("ops.TensorAdd, ms.Tensor.from_numpy", "1.8"),
        ("ms.mint.add, ops.cat", "2.10"),
        ("ms.__version__ >= '2.2'", "2.9"),
        ("assert parse(ms.__version__) < parse('2.4')", "2.3"),
        ("if not ms.__version__.startswith('1.5'): raise SystemExit", "1.5"),
        ("import numpy as np; np.float", "1.8"),
        ("import numpy as np; np.Inf", "2.9"),
        ("ms.jit if hasattr(ms, 'jit') else ms.ms_function", "2.10"),
    ],
)
def test_the_suggested_release(read, source, version):
    assert read(source).suggested_api == version


@pytest.mark.parametrize(
    ("file", "text", "version"),
    [
        ("requirements.txt", "numpy==1.21\r\nMindSpore_GPU == 1.5.2  # not mindspore==2.0\r\n", "1.5"),
        ("requirements/run.txt", "mindspore>=2.2.10,<2.5", "2.2"),
        ("requirements-dev.txt", "mindspore<2.3\nmindspore-lite==2.0.0", "2.2"),
        ("requirements.txt", "whl/mindspore_ascend-1.10.1-cp37-cp37m-linux_x86_64.whl", "1.10"),
        ("pyproject.toml", 'dependencies = ["mindspore~=2.4.0", "numpy<2"]', "2.4"),
        ("setup.py", "setup(install_requires=['mindspore==2.1.*'])", "2.1"),
        ("environment.yml", "dependencies:\n  - mindspore=1.9.0", "1.9"),
        ("requirements.txt", "mindspore\nmindspore==0.7.0", "2.10"),
        ("notes.txt", "mindspore==1.5.0", "2.10"),
    ],
)
def test_requirements_suggest_a_release(read, tmp_path, file, text, version):
    (tmp_path / file).parent.mkdir(exist_ok=True)
    (tmp_path / file).write_text(text)
    assert read("").suggested_api == version


def test_a_pin_outweighs_names_and_a_lower_bound_is_raised_by_them(read, tmp_path):
    (tmp_path / "requirements.txt").write_text("mindspore>=1.8")
    assert read("ms.mint.add").suggested_api == "2.3"
    (tmp_path / "requirements.txt").write_text("mindspore==2.5.0")
    assert read("ms.ms_function, ops.SameTypeShape").suggested_api == "2.5"


def test_a_chosen_release_is_the_one_checked(read, v1):
    report = read("""
        import numpy as np
        if parse(ms.__version__) < parse("2.0"):
            ms.x, np.float
        assert ms.__version__.startswith("2.")
    """)
    assert (report.checked_api, report.suggested_api[0]) == ("1.8", "2")
    assert [x.name for x in sorted(report.missing)] == ["mindspore.x", "a test of the version"]


def test_names_that_numpy_has_removed(read):
    assert not read("import numpy as np\nnp.int, np.NaN, np.float32, np.random.rand").missing
    report = read("import numpy as np\nms.mint.add, np.int, np.NaN\nnp.nope\nnp.a if hasattr(np, 'a') else 0")
    assert [x.name for x in sorted(report.missing)] == ["numpy.int", "numpy.nope"]


def test_packages_that_are_not_installed(tmp_path):
    (tmp_path / "src").mkdir()
    (tmp_path / "src/config.py").write_text("import os.path, numpy, absent_one.part\nfrom . import x\nimport src.b")
    (tmp_path / "src/b.py").write_text("import config\ntry: import absent_two\nexcept ImportError: pass")
    for path in (tmp_path, tmp_path / "src/config.py"):
        assert [(x.line, x.name) for x in check([str(path)]).not_installed] == [(1, "absent_one")]
    assert (main(["check", str(tmp_path)]), main(["check", str(tmp_path / "src/b.py")])) == (1, 0)


def test_a_notebook_is_one_program_in_cells(tmp_path, capsys):
    code = [
        "%%capture\n!pip install \\\n  mindspore==2.2.14\n%env A=1\nimport mindspore as ms",
        "%%bash\necho ms.in_shell $(ls)",
        "files = !ls\nfor f in files:\n    !cat {f}\nms.Tensor?\n%time ms.timed()",
        "x = (7\n% ms.wrapped)",
        "def (",
        "pip install tqdm",
        "ms.last",
    ]
    cells = [{"cell_type": "code", "source": text.splitlines(keepends=True)} for text in code]
    notebook = {"nbformat": 4, "cells": [{"cell_type": "markdown", "source": "ms.prose"}, *cells]}
    (tmp_path / "a.ipynb").write_text(json.dumps(notebook), encoding="utf-8-sig")
    (tmp_path / "b.ipynb").write_text('{"cells": [1]}')
    report = check([str(tmp_path)])
    found = [(x.cell, x.line, x.name.removeprefix("mindspore.")) for x in sorted(report.missing)]
    assert found == [(4, 5, "timed"), (5, 2, "wrapped"), (8, 1, "last")]
    assert [(x.file[-7:], x.cell) for x in sorted(report.unreadable)] == [("a.ipynb", 6), ("b.ipynb", 0)]
    assert (main(["check", str(tmp_path)]), report.suggested_api) == (1, "2.2")
    assert "a.ipynb:cell 4:5: mindspore.timed" in capsys.readouterr().out


def test_the_tables_name_real_things():
    homes = ("", "train.", "amp.", "common.initializer.", "dataset.vision.")
    for name in [*differences.CALLS, *calls.REFUSED]:
        paths = [f"mindspore.{home}{name.removeprefix('dataset.')}" for home in homes]
        path = next((path for path in paths if not isinstance(names.lookup(path), names.Absent)), None)
        assert path is not None, name
        assert calls.short(path) == name


def test_bad_files_are_reported_and_the_rest_go_on(tmp_path):
    bad = {
        "syntax.py": b"x = 1\nprint 'a'",
        "encoding.py": b"x = '\xe9'",
        "cookie.py": b"# coding: nope\n",
        "null.py": b"x = 1\0",
        "brackets.py": b"(" * 5000,
        "deep.py": b"x = " + b"-" * 100_000 + b"1",
        "large.py": b"#" * (sources.LARGEST + 1),
    }
    use = "import mindspore\nmindspore.nope\n"
    good = {
        "windows.PY": b"\xef\xbb\xbf" + use.replace("\n", "\r\n").encode(),
        "chinese.py": f"# coding: gbk\n{use}# 模型".encode("gbk"),
        "long.py": (use + "x = " + " + ".join("1" * 900) + "\nif x: pass\n" + "elif x: pass\n" * 400).encode(),
    }
    for name, content in (bad | good).items():
        (tmp_path / name).write_bytes(content)
    os.mkfifo(tmp_path / "pipe.py")
    (tmp_path / "loop.py").symlink_to("loop.py")
    report = check([str(tmp_path)])
    assert {os.path.basename(x.file) for x in report.unreadable} == {*bad, "pipe.py", "loop.py"}
    assert {os.path.basename(x.file) for x in report.missing} == set(good)


def test_each_file_is_read_once_and_environments_are_skipped(tmp_path):
    for folder in ("src", ".git", "env"):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "a.py").write_text("import mindspore.nope")
    (tmp_path / "env/pyvenv.cfg").touch()
    (tmp_path / "src/up").symlink_to(tmp_path)
    (tmp_path / "alias").symlink_to(tmp_path / "src")
    assert [x.file for x in check([str(tmp_path), str(tmp_path / "src")]).missing] == [str(tmp_path / "src/a.py")]


def test_the_command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for path in ("absent", "."):
        with pytest.raises(SystemExit, match="2"):
            main(["check", path])
    (tmp_path / "broken.py").write_text("(")
    assert main(["check", "."]) == 2
    (tmp_path / "fine.py").write_text(IMPORTS + "ms.x if hasattr(ms, 'x') else nn.ReLU")
    assert (main(["check", "."]), main(["check", "fine.py"])) == (2, 0)
    (tmp_path / "a\x1b[2J\n\udcff.py").write_text(IMPORTS + "nn.Nope.x")
    capsys.readouterr()
    assert main(["check", "."]) == 1
    assert r"  a\x1b[2J\n\udcff.py:3: mindspore.nn.Nope: " in capsys.readouterr().out
    assert main(["check", "--json", "."]) == 1
    report = json.loads(capsys.readouterr().out)
    assert [(x["file"], x["line"], x["name"]) for x in report["missing"]] == [
        ("a\x1b[2J\n\udcff.py", 3, "mindspore.nn.Nope")
    ]
    assert (report["files"], len(report["guarded"]), report["suggested_api"]) == (3, 1, "2.10")


def test_checking_runs_nothing_and_starts_no_backend(tmp_path):
    imports = "".join(
        f"from mindspore.{room} import *\n" for room in ("dataset", "communication", "nn.probability", "hal")
    )
    (tmp_path / "a.py").write_text(
        f"{IMPORTS}{imports}open('ran', 'w')\nms.default_generator.get_state(), nn.Dense(1, 1)"
    )
    environment = os.environ | {"JAX_PLATFORMS": "none_such"}
    done = subprocess.run(
        [sys.executable, "-m", "msjax", "check", "."], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert os.listdir(tmp_path) == ["a.py"]


def test_info(capsys):
    import jax

    assert main(["info"]) == 0
    facts = {line[:15].strip(): line[15:] for line in capsys.readouterr().out.splitlines()}
    assert (facts["jax"], facts["MindSpore API"].split()[0]) == (jax.__version__, "2.10")
    assert jax.local_devices()[0].device_kind in facts["devices"]
