#!/usr/bin/env python3
"""Write the checkpoint fixtures and expected.json beside this file. Needs real MindSpore 2.10.

expected.json describes what MindSpore's own `load_checkpoint` gives back for each file, in the
order it gives it, and what `ConvNet` computes in inference mode from `images()` once loaded.
"""

import json
import zlib
from pathlib import Path
from unittest import mock

import mindspore as ms
import numpy as np
from mindspore import nn

HERE = Path(__file__).resolve().parent


class ConvNet(nn.Cell):
    def __init__(self):
        super().__init__()
        self.features = nn.SequentialCell(nn.Conv2d(1, 4, 3), nn.BatchNorm2d(4), nn.ReLU(), nn.MaxPool2d(2, 2))
        self.flatten = nn.Flatten()
        self.head = nn.Dense(4 * 4 * 4, 10)

    def construct(self, x):
        return self.head(self.flatten(self.features(x)))


def images() -> ms.Tensor:
    return ms.Tensor(np.sin(0.37 * np.arange(2 * 8 * 8)).reshape(2, 1, 8, 8).astype(np.float32))


def trained() -> nn.TrainOneStepCell:
    """A ConvNet and its Adam state after three steps from fixed weights."""
    net = ConvNet()
    for weight in net.trainable_params():
        draws = np.random.RandomState(zlib.crc32(weight.name.encode())).standard_normal(weight.shape)
        weight.set_data(ms.Tensor((0.2 * draws + weight.name.endswith("gamma")).astype(np.float32)))
    loss = nn.WithLossCell(net, nn.CrossEntropyLoss())
    step = nn.TrainOneStepCell(loss, nn.Adam(net.trainable_params(), 0.01)).set_train()
    for _ in range(3):
        step(images(), ms.Tensor([3, 7], ms.int32))
    return step


def every_dtype() -> list[dict]:
    tensors = {}
    for name in ["int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]:
        tensors[name] = ms.Tensor(np.array([np.iinfo(name).min, 1, np.iinfo(name).max], name))
    for name in ["float16", "float32", "float64"]:
        tensors[name] = ms.Tensor(np.array([[-1.5, 0.1], [3, 1000]], name))
    tensors["bfloat16"] = ms.Tensor([[-1.5, 0.1], [3, 1000]], ms.bfloat16)
    tensors["bool"] = ms.Tensor([True, False, True])
    tensors["scalar"] = ms.Tensor(2.5, ms.float32)
    tensors["one_element"] = ms.Tensor([2.5], ms.float32)
    return [{"name": name, "data": data} for name, data in tensors.items()]


def describe(name: str, value) -> dict:
    if isinstance(value, str):
        return {"name": name, "dtype": "str", "value": value}
    array = (value.astype(ms.float32) if value.dtype == ms.bfloat16 else value).asnumpy()
    flat = array.ravel().tolist()
    return {"name": name, "dtype": str(value.dtype), "shape": list(value.shape), "sum": sum(flat), "first": flat[:4]}


def main() -> None:
    from mindspore.train import serialization

    ms.set_context(mode=ms.PYNATIVE_MODE, runtime_num_threads=1)
    step = trained()
    net = step.network.backbone_network
    extras = {"epoch": 3, "rate": 0.125, "finished": True, "note": "naïve 模型"}
    ms.save_checkpoint(net, str(HERE / "convnet.ckpt"))
    ms.save_checkpoint(step, str(HERE / "convnet_adam.ckpt"))
    ms.save_checkpoint(net, str(HERE / "convnet_crc.ckpt"), crc_check=True)
    ms.save_checkpoint(net, str(HERE / "convnet.safetensors"), format="safetensors", crc_check=True)
    ms.save_checkpoint(every_dtype(), str(HERE / "dtypes.ckpt"), append_dict=extras)
    with mock.patch.object(serialization, "SLICE_SIZE", 1):  # 1 KiB slices, in place of 512 MiB.
        ms.save_checkpoint(net, str(HERE / "convnet_sliced.ckpt"))

    files = []
    for path in sorted([*HERE.glob("*.ckpt"), *HERE.glob("*.safetensors")]):
        path.chmod(0o644)
        loaded = ms.load_checkpoint(str(path), format=path.suffix[1:])
        rows = ",\n".join(f"   {json.dumps(describe(name, value))}" for name, value in loaded.items())
        files.append(f'  "{path.name}": [\n{rows}\n  ]')
    fresh = ConvNet()
    ms.load_param_into_net(fresh, ms.load_checkpoint(str(HERE / "convnet.ckpt")))
    logits = [[float(f"{value:.7g}") for value in row] for row in fresh(images()).asnumpy()]
    head = f' "mindspore": "{ms.__version__}",\n "convnet_logits": {json.dumps(logits)},\n'
    (HERE / "expected.json").write_text("{\n" + head + ' "files": {\n' + ",\n".join(files) + "\n }\n}\n")


if __name__ == "__main__":
    main()
