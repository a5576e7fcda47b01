import base64
import io
import os
import struct
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from tensorboardX.proto.event_pb2 import Event as TensorBoardEvent

import msjax as ms
from msjax import log, nn, ops, train
from msjax.train import mindspore_events
from tests.ops.opinfo import covers
from tests.train.regression import X, Y, batches, descent, line, model_of


def events(folder="log", Event=TensorBoardEvent):
    """Return each value in a folder's event files, by tag and step."""
    found = {}
    for path in Path(folder).glob("*tfevents*"):
        file = io.BytesIO(path.read_bytes())
        while frame := file.read(12):
            event = Event.FromString(file.read(struct.unpack("<QI", frame)[0] + 4)[:-4])
            for value in event.summary.value:
                found.setdefault(value.tag, {})[event.step] = value
    return found


@covers(ops.ScalarSummary, ops.TensorSummary, ops.HistogramSummary, ops.ImageSummary)
def test_operators_report_at_every_call(mode):
    class Reporting(nn.Cell):
        def construct(self, x):
            ops.ScalarSummary()("sum", x.sum())
            ops.TensorSummary()("../all", x)
            ops.HistogramSummary()("spread", x)
            ops.ImageSummary()("picture", x)
            return x

    net, x = Reporting(), np.array([[[[0, 0.2], [0.6, 1]]]], np.float32)
    with train.SummaryRecord("log", export_options={"tensor_format": "npy"}) as record:
        for step in (1, 2):
            net(ms.Tensor(x * step))
            assert record.record(step)
    found = events()
    assert [value.simple_value for value in found["sum"].values()] == pytest.approx([1.8, 3.6])
    assert found["../all"][2].tensor.tensor_content == (2 * x).tobytes()
    assert (found["spread"][2].histo.num, found["spread"][2].histo.max) == (4, 2)
    for value in found["picture"].values():
        pixels = np.array(Image.open(io.BytesIO(value.image.encoded_image_string)))
        assert pixels[..., 0].tolist() == [[0, 51], [153, 255]]
    (exported,) = Path("log").glob("export_*/tensor/*all_1.npy")
    np.testing.assert_array_equal(np.load(exported), x)
    assert not record.record(3)


def test_the_collector_writes_the_loss_and_the_metrics():
    model = model_of(line(), metrics={"mae"})
    model.fit(2, batches(), batches(), 2, train.SummaryCollector("log", 4, custom_lineage_data={"run": "first"}))
    found, (weight, losses) = events(), descent([0.1] * 6)
    assert {k: v.simple_value for k, v in found["loss/auto"].items()} == pytest.approx(
        {1: losses[0], 4: losses[3]}, 1e-5
    )
    assert found["eval/mae"][6].simple_value == pytest.approx(abs(X @ weight.T - Y).mean(), 1e-5)
    assert list(found["weight/auto"]) == [1, 4]
    assert found["lineage/run/text_summary"][6].tensor.string_val == [b"first"]


def test_a_full_record_takes_no_more(logged):
    with train.SummaryRecord("log", max_file_size=200) as record:
        for step in range(20):
            record.add_value("scalar", "x", ms.Tensor(step))
            record.record(step)
    assert 100 < os.path.getsize(record.log_dir) <= 200
    assert logged.text.count("max_file_size") == 1


def test_bad_summaries():
    with train.SummaryRecord("log") as record:
        with pytest.raises(ValueError, match="one element"):
            record.add_value("scalar", "x", ms.Tensor([1, 2]))
        with pytest.raises(TypeError, match="Tensor"):
            record.add_value("scalar", "x", 1.0)
    with pytest.raises(ValueError, match="file_prefix"):
        train.SummaryRecord("log", "../up")


def test_a_record_needs_no_package_and_is_framed_as_tensorboardx_frames_it(monkeypatch):
    from tensorboardX.record_writer import masked_crc32c

    images = np.arange(9 * 3 * 2 * 4, dtype=np.uint8).reshape(9, 3, 2, 4)
    with monkeypatch.context() as patch:
        for name in [name for name in sys.modules if name.startswith("tensorboardX")]:
            patch.setitem(sys.modules, name, None)
        with train.SummaryRecord("log") as record:
            record.add_value("scalar", "zero", ms.Tensor(0.0))
            record.add_value("image", "nine", ms.Tensor(images))
            record.add_value("histogram", "flat", ms.Tensor([1e30, 1e30, np.nan]))
            record.add_value("tensor", "wide", ms.Tensor([[1, 2, 3]]))
            record.record(0)
    file = io.BytesIO(Path(record.log_dir).read_bytes())
    while length := file.read(8):
        assert file.read(4) == struct.pack("<I", masked_crc32c(length))
        data = file.read(*struct.unpack("<Q", length))
        assert file.read(4) == struct.pack("<I", masked_crc32c(data))
    found = {tag: values[0] for tag, values in events().items()}
    assert found["zero"].WhichOneof("value") == "simple_value"
    pixels = np.array(Image.open(io.BytesIO(found["nine"].image.encoded_image_string))).transpose(2, 0, 1)
    assert pixels.shape == (3, 4, 32)
    np.testing.assert_array_equal([pixels[:, :2, 4:8], pixels[:, 2:, :4]], images[[1, 8]])
    assert sum(found["flat"].histo.bucket) == found["flat"].histo.num == 2
    assert [dim.size for dim in found["wide"].tensor.tensor_shape.dim] == [1, 3]


def test_the_log_can_go_to_a_file(logged, monkeypatch, capsys):
    for name, value in {"GLOG_v": "1", "GLOG_logtostderr": "0", "GLOG_log_dir": "out"}.items():
        monkeypatch.setenv(name, value)
    logger = log._started()[0]
    monkeypatch.setattr(logger, "level", logger.level)
    started = log._started.__wrapped__()
    monkeypatch.setattr(log, "_started", lambda: started)
    log.debug("none")
    log.info("%d 模型", 1)
    log.error("both")
    logger.handlers[-1].close()
    (path,) = Path(log.get_log_config()["GLOG_log_dir"]).iterdir()
    assert [text.split("] ")[-1] for text in path.read_text("utf-8").splitlines()] == ["1 模型", "both"]
    assert (path.stat().st_mode | path.parent.stat().st_mode | Path("out").stat().st_mode) & 0o077 == 0
    assert (log.get_level(), capsys.readouterr().err.count("test_summary.py")) == ("1", 1)


@pytest.mark.parametrize("writer", ["MindSpore", "msjax"])
def test_summary_pb2_reads_either_writers_events(writer):
    with train.SummaryRecord("log") as record:
        if writer == "msjax":
            record.add_value("scalar", "loss", ms.Tensor(2.5))
            record.add_value("tensor", "t", ms.Tensor([[1.0, 2.0]]))
            record.add_value("histogram", "h", ms.Tensor([1.0, 2.0, 3.0]))
            record.add_value("image", "i", ops.ones((1, 3, 2, 2)))
            record.record(7)
    saved = (  # by 2.10, from the same values
        "HAAAAAAAAADIwZUdCbgd/7E6ztpBGhFNaW5kU3BvcmUuRXZlbnQ6Me1DQ6rmAAAAAAAAAHEjT4cJO/nysTrO2kEQByrYAQoLCgRsb3NzHQAA"
        "IEAKFQoBdEIQCAEIAhALGggAAIA/AAAAQApUCgFoSk8KFAkAAAAAAADwPxEAAAAAAADwPxgBChQJAAAAAAAAAEARAAAAAAAA8D8YAhAAGAAg"
        "ACkAAAAAAAAIQDEAAAAAAADwPzkAAAAAAAAYQEADClwKAWkiVwgCEAIYAyJPiVBORw0KGgoAAAANSUhEUgAAAAIAAAACCAIAAAD91JpzAAAA"
        "FklEQVR4nGP8//8/AwMDEwMDAwMDAwAkBgMB/DXemwAAAABJRU5ErkJggvzUD6o="
    )
    if writer == "MindSpore":
        Path("log/saved.tfevents").write_bytes(base64.b64decode(saved))
    found = {tag: values[7] for tag, values in events(Event=mindspore_events.Event).items()}
    tensor, histogram = found["t"].tensor, found["h"].histogram
    assert (found["loss"].scalar_value, tensor.dims, tensor.float_data) == (2.5, [1, 2], [1, 2])
    assert (histogram.min, histogram.max, histogram.sum, sum(x.count for x in histogram.buckets)) == (1, 3, 6, 3)
    assert Image.open(io.BytesIO(found["i"].image.encoded_image)).size == (2, 2)


def test_summary_pb2_reads_a_lone_tensor_of_no_axes():
    with train.SummaryRecord("log") as record:
        record.add_value("tensor", "t", ms.Tensor(-1.5, ms.float64))
        record.record(1)
    assert events(Event=mindspore_events.Event)["t"][1].tensor.float_data == [-1.5]
