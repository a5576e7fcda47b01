import os
import stat
import threading
from pathlib import Path

import numpy as np
import pytest

import msjax as ms
from msjax import nn, train
from msjax.train.checkpoint import ckpt_format
from tests.train.regression import X, batches, line, model_of

posix_only = pytest.mark.skipif(os.name != "posix", reason="reads the modes of files")


@posix_only
def test_others_can_read_nothing_that_is_written(monkeypatch, request):
    before = os.umask(0)
    request.addfinalizer(lambda: os.umask(before))
    write, while_writing = ckpt_format.write, []
    monkeypatch.setattr(ckpt_format, "write", lambda x, *rest: (write(x, *rest), while_writing.append(os.stat(x))))
    saver = train.ModelCheckpoint("net", "a/saved")
    others = [train.BackupAndRestore("b/backup", delete_checkpoint=False), train.SummaryCollector("c/log")]
    model_of(net := line()).train(1, batches(), [saver, *others])
    ms.ckpt_to_safetensors(saver.latest_ckpt_file_name, "d/converted")
    ms.export(net, ms.Tensor(X), file_name="e/exported/net", file_format="STABLEHLO")
    with train.SummaryRecord("f/log", export_options={"tensor_format": "npy"}) as record:
        record.add_value("tensor", "x", ms.Tensor(X))
        record.record(1)
    assert {path.parts[0] for path in Path().glob("*/*/*")} == set("abcdef")
    assert [path for path in Path().rglob("*") if path.stat().st_mode & 0o077] == []
    assert {stat.S_IMODE(status.st_mode) for status in while_writing} == {0o600}


@posix_only
@pytest.mark.parametrize("format", ["ckpt", "safetensors"])
def test_saving_and_pruning_under_the_rules_of_windows(monkeypatch, format):
    def refusing(act):
        def checked(*paths):
            if os.path.exists(paths[-1]) and not os.stat(paths[-1]).st_mode & stat.S_IWUSR:
                raise PermissionError(13, "read-only")
            act(*paths)

        return checked

    monkeypatch.setattr(os, "replace", refusing(os.replace))
    monkeypatch.setattr(os, "remove", refusing(os.remove))
    monkeypatch.setattr(os, "fsync", lambda descriptor: os.write(descriptor, b""))  # EBADF unless it can write
    saver = train.ModelCheckpoint("net", "out", train.CheckpointConfig(keep_checkpoint_max=1, format=format))
    model_of(line()).train(2, batches(), [saver, train.BackupAndRestore("out")])
    assert os.listdir("out") == [f"net-2_3.{format}"]


def test_a_save_from_another_thread_holds_one_step():
    counters = [ms.Parameter(np.zeros(4, np.float32), f"p{i}") for i in range(40)]

    @ms.jit
    def step():
        for counter in counters:
            ms.ops.assign_add(counter, 1)

    def save():
        for i in range(10):
            ms.save_checkpoint(counters, f"{i}.ckpt")

    step()
    (thread := threading.Thread(target=save)).start()
    while thread.is_alive():
        step()
    for i in range(10):
        assert len({value.asnumpy()[0] for value in ms.load_checkpoint(f"{i}.ckpt").values()}) == 1


class Headed(nn.Cell):
    def __init__(self):
        super().__init__()
        self.body, self.head = nn.Dense(2, 2), nn.Dense(2, 2)


@pytest.mark.parametrize("trained", ["", "head"])
@pytest.mark.parametrize("wrapper", ["", "model."])
@pytest.mark.parametrize(
    "name",
    ["Adam", "AdamWeightDecay", "Adagrad", "Adadelta", "AdaMax", "ASGD", "FTRL", "Lamb", "RMSProp", "Rprop", "SGD"],
)
def test_an_optimizers_state_is_never_taken_for_a_weight(name, wrapper, trained):
    old = Headed()
    old.update_parameters_name(wrapper)
    optimizer = getattr(nn, name)([p for p in old.trainable_params() if trained in p.name], learning_rate=0.1)
    saved = {p.name: p for p in (*old.get_parameters(), *optimizer.get_parameters())}
    del saved[f"{wrapper}head.weight"], saved[f"{wrapper}head.bias"]
    new = Headed()
    assert ms.load_param_into_net(new, saved)[0] == ["head.weight", "head.bias"]
    assert new.body.weight.tolist() == old.body.weight.tolist()


def test_state_under_an_unknown_word_is_passed_over_and_a_layer_named_linear_is_not():
    ones = ms.ops.ones((2, 2))
    saved = dict.fromkeys(["body.weight", "velocity.body.weight", "velocity.head.weight"], ones)
    assert "head.weight" in ms.load_param_into_net(Headed(), saved)[0]
    assert ms.load_param_into_net(nn.Dense(2, 2), {"linear.weight": ones})[0] == ["bias"]
    optimizer = nn.Momentum(nn.Dense(2, 2).trainable_params(), 0.1, 0.9)
    assert "moments.weight" not in ms.load_param_into_net(optimizer, {"first.moments.weight": ones})[0]
