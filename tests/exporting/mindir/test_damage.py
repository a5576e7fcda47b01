"""A MindIR file is data, and a bad one gives a quick error that names it."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import msjax as ms
from msjax import nn, ops
from msjax.exporting.mindir import operators
from tests.exporting.mindir.graphs import File, doubling

ONES = np.ones(2, np.float32)


def refused(path, reason, kind=ValueError):
    with pytest.raises(kind, match=reason) as caught:
        nn.GraphCell(ms.load(path))(ms.Tensor(ONES))
    assert path.name in str(caught.value)


def started():
    file = File()
    return file, file.input("x", ONES)


def test_a_file_cut_anywhere_is_refused(tmp_path):
    whole = (path := doubling(ONES).save(tmp_path)).read_bytes()
    for end in range(0, len(whole), 7):
        path.write_bytes(whole[:end])
        refused(path, "is damaged")


def test_an_encrypted_file_is_called_that(tmp_path):
    (tmp_path / "net.mindir").write_bytes(bytes.fromhex("d85e3a7f") + bytes(60))
    refused(tmp_path / "net.mindir", "is encrypted")


@pytest.mark.parametrize("name", ["PyExecute", "PyInterpret", "PyFunc", "Custom", "AllReduce", "TensorDump", "eval"])
def test_only_operators_of_the_table_are_run(tmp_path, name):
    file, x = started()
    refused(file.save(tmp_path, file.op(name, x, "print(1)")), f"operator '{name}'", NotImplementedError)


def test_the_table_has_no_operator_that_calls_python_or_another_process():
    rooms = ("msjax.ops.graph", "msjax.ops.collectives")
    kinds = {name: x for name, x in vars(ops).items() if isinstance(x, type) and issubclass(x, ops.Primitive)}
    impure = {name for name, x in kinds.items() if x.__call__.__module__.startswith(rooms)}
    assert impure & operators.table().keys() == {"Assert", "Print", "StopGradient"}


@pytest.mark.parametrize("dims", [[3], [2**40, 2**40], [-2, -1], [0, 2**62], [2] + [1] * 70])
def test_a_false_size_of_a_weight(tmp_path, dims):
    file, x = started()
    result = file.op("Add", x, file.weight("w", ONES))
    file.graph.parameter[0].dims[:] = dims
    refused(file.save(tmp_path, result), "'main:w' has shape")


def test_a_false_size_in_a_constant_is_found_before_any_memory_is_taken(tmp_path):
    file, x = started()
    refused(file.save(tmp_path, file.op("BroadcastTo", x, (2**36, 2), gives=("float32", [3, 2]))), "declares")
    file, x = started()
    refused(file.save(tmp_path, file.op("SequenceMul", (1, 2), 2**40)), "would make")


def with_external(folder, *places):
    file, x = started()
    for number, (location, offset, length) in enumerate(places):
        x = file.op("Add", x, file.weight(f"w{number}", ONES))
        (tensor := file.graph.parameter[number]).ClearField("raw_data")
        tensor.external_data.location, tensor.external_data.offset = str(location).encode(), offset
        tensor.external_data.length = length
    return file.save(folder, x)


def test_weights_are_read_only_from_inside_the_folder_of_the_file(tmp_path):
    folder, data = tmp_path / "model", bytes(64) + np.array([3, 4], np.float32).tobytes()
    (folder / "variables").mkdir(parents=True)
    for path in (tmp_path / "outside", folder / "variables" / "data_0"):
        path.write_bytes(data)
    (folder / "link").symlink_to(tmp_path / "outside")
    inside = "variables/data_0"
    assert nn.GraphCell(ms.load(with_external(folder, (inside, 64, 8))))(ms.Tensor(ONES)).tolist() == [4, 5]
    for location in ("../outside", tmp_path / "outside", "link", "variables/../../outside", "a\0"):
        refused(with_external(folder, (location, 64, 8)), "outside its folder")
    for location in ("variables/data_1", "variables", "a" * 300):
        refused(with_external(folder, (location, 64, 8)), "there is no file")
    refused(with_external(folder, (inside, 68, 8)), "lacks the 8 bytes")
    refused(with_external(folder, (inside, -8, 8)), "lacks the 8 bytes")
    refused(with_external(folder, (inside, 0, 2**50)), "has shape")
    refused(with_external(folder, (inside, 64, 8), (f"./{inside}", 60, 8)), "overlaps")


def test_a_graph_that_refers_to_itself(tmp_path):
    file, x = started()
    refused(file.save(tmp_path, file.call(file, x)), "refers to itself")
    file, x = started()
    refused(file.save(tmp_path, file.op("Neg", b"main:0")), "used before it is computed")
    file, x = started()
    function, y = file.function("f", 1)
    function.returns(function.call(y, y))
    refused(file.save(tmp_path, file.call(function, function.name)), "never end")
    file, x = started()
    function, y = file.function("f", 1)
    function.returns(function.op("Neg", function.call(y, y)))
    refused(file.save(tmp_path, file.call(function, function.name)), "nest more than", RecursionError)


@pytest.mark.parametrize(("depth", "width"), [(5000, 1), (40, 2)])
def test_a_graph_that_nests_too_deeply(tmp_path, depth, width):
    file, x = started()
    for _ in range(depth):
        x = file.op("MakeTuple", *[x] * width)
    refused(file.save(tmp_path, x), "nests too deeply")
    file, x = started()
    callee, y = file.function("leaf", 1)
    callee.returns(y)
    for level in range(depth):
        caller, y = file.function(f"f{level}", 1)
        caller.returns(caller.op("AddN", caller.op("MakeTuple", *(caller.call(callee, y) for _ in range(width)))))
        callee = caller
    refused(file.save(tmp_path, file.call(callee, x)), "nest too deeply")


def test_a_constant_that_nests_too_deeply(tmp_path):
    file, _ = started()
    result, attribute = file.constant(()), file.graph.node[0].attribute[0]
    for _ in range(150):
        attribute = attribute.values.add(type=20)
    refused(file.save(tmp_path, result), "does not parse")


@pytest.mark.skipif(sys.platform == "win32", reason="the caps are Unix's")
def test_random_damage_gives_an_error_that_names_the_file(tmp_path):
    net = nn.SequentialCell(nn.Conv2d(1, 2, 3), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten(), nn.Dense(18, 2))
    ms.export(net, ops.ones((1, 1, 4, 4)), file_name=tmp_path / "layers", file_format="MINDIR")
    files = [tmp_path / "layers.mindir", doubling(ONES).save(tmp_path)]
    command = [sys.executable, "-m", "tests.exporting.mindir.fuzzing", "0", "150", *files]
    done = subprocess.run(command, cwd=Path(__file__).parents[3], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-2000:]
    assert 50 < int(done.stdout.split()[0]) < 150
