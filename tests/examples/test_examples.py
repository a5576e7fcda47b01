"""Each example, run as a script on a little generated data that it can learn."""

import re
import runpy
import struct
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import msjax as ms
from msjax import compat

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def run(monkeypatch, tmp_path, capsys):
    compat.install()
    monkeypatch.chdir(tmp_path)

    def run_example(name, *args):
        monkeypatch.setattr(sys, "argv", [name, *map(str, args)])
        runpy.run_path(str(EXAMPLES / name), run_name="__main__")
        return capsys.readouterr().out

    return run_example


def accuracy(output):
    return float(re.search(r"accuracy: ([\d.]+)%", output)[1])


def test_lenet_learns_and_resumes(run, tmp_path):
    labels = np.arange(64, dtype=np.uint8) % 2
    images = np.zeros((64, 28, 28), np.uint8)
    images[labels == 0, :14] = images[labels == 1, 14:] = 255
    for prefix in ("train", "t10k"):
        header = struct.pack(">4I", 0x803, *images.shape)
        (tmp_path / f"{prefix}-images-idx3-ubyte").write_bytes(header + images.tobytes())
        (tmp_path / f"{prefix}-labels-idx1-ubyte").write_bytes(struct.pack(">2I", 0x801, 64) + labels.tobytes())
    assert "resuming" not in run("lenet.py", tmp_path, "--epochs", 2, "--batch-size", 8)

    output = run("lenet.py", tmp_path, "--epochs", 3, "--batch-size", 8)
    assert "resuming after epoch 2" in output
    assert accuracy(output) == 100
    saved = ms.load_checkpoint("checkpoints/lenet_1-3_8.ckpt")
    assert int(saved["epoch_num"]) == 3
    assert int(saved["global_step"]) == 3 * 8  # so the optimizer's state came through


def test_finetuning_keeps_the_backbone_and_replaces_the_classifier(run, tmp_path):
    import mindcv

    for colour in ("red", "green"):
        (tmp_path / "photos" / colour).mkdir(parents=True)
        for number in range(5):
            Image.new("RGB", (40 + number, 36), colour).save(tmp_path / "photos" / colour / f"{number}.jpg")
    ms.save_checkpoint(mindcv.create_model("squeezenet1_1", num_classes=7), "start.ckpt")
    options = "--model squeezenet1_1 --checkpoint start.ckpt --epochs 1 --batch-size 4 --image-size 32"
    output = run("finetune.py", "photos", *options.split())

    assert "loaded 50 of 52 weights" in output
    assert "{'green': 0, 'red': 1}" in output
    before, after = (list(ms.load_checkpoint(name).values()) for name in ("start.ckpt", "finetuned.ckpt"))
    assert after[-1].shape == (2,)
    assert 0 < np.linalg.norm((after[0] - before[0]).asnumpy()) < 0.1 * np.linalg.norm(before[0].asnumpy())


def test_the_language_model_learns_a_text_that_needs_attention(run, tmp_path):
    (tmp_path / "text.txt").write_text("aébéc" * 20, "utf-8-sig")  # what follows "é" depends on what came before it
    options = "--steps 400 --batch-size 16 --context 4 --width 16 --layers 1 --learning-rate 0.01"
    output = run("language_model.py", "text.txt", *options.split(), "--temperature", 0, "--length", 14)
    assert output.splitlines()[-1] == "aébéc" * 3


@pytest.mark.parametrize("name", ["lenet.py", "finetune.py", "language_model.py"])
def test_absent_data_is_named(run, name, capsys):
    with pytest.raises(SystemExit, match="2"):
        run(name, "nowhere")
    assert "error: nowhere" in capsys.readouterr().err
