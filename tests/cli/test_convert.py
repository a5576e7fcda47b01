import pytest

import msjax as ms
from msjax import nn
from msjax.cli.main import main
from tests.exporting.onnx_runs import session_of
from tests.exporting.spatial import assert_same, images


def test_a_mindir_file_becomes_each_other_format(tmp_path):
    net, (x,) = nn.SequentialCell(nn.Conv2d(2, 3, 3), nn.BatchNorm2d(3), nn.ReLU()), images((3, 2, 5, 4))
    ms.export(net, ms.Tensor(shape=[None, 2, 5, 4], dtype=ms.float32), file_name=tmp_path / "a", file_format="MINDIR")
    for name in ("b.ONNX", "b.stablehlo"):
        assert main(["convert", str(tmp_path / "a.mindir"), str(tmp_path / name)]) == 0
    session = session_of(tmp_path / "b.ONNX")
    assert_same(session.run(None, {session.get_inputs()[0].name: x.asnumpy()}), net(x))
    assert_same(nn.GraphCell(ms.load(tmp_path / "b.stablehlo"))(x), net(x))


def test_a_bad_file_or_name_is_one_message(tmp_path, capsys):
    (tmp_path / "a.mindir").write_bytes(b"no model")
    for source in ("a.mindir", "missing.mindir"):
        assert main(["convert", str(tmp_path / source), str(tmp_path / "b.onnx")]) == 1
        assert source in capsys.readouterr().err
    with pytest.raises(SystemExit, match="2"):
        main(["convert", str(tmp_path / "a.mindir"), str(tmp_path / "b.air")])
    assert "b.air" in capsys.readouterr().err and len(list(tmp_path.iterdir())) == 1
