"""The private helpers of layers, checkpoints and training, by the paths that libraries use."""

import os
import types

import numpy as np
import pytest
from numpy.testing import assert_allclose

import msjax as ms
from msjax import Tensor, compat, nn

compat.install()


def normal(*shape):
    return Tensor(np.random.default_rng(sum(shape)).normal(size=shape), ms.float32)


def test_functional_attention_is_causal_attention_in_numpy():
    from mindspore.ops.function.nn_func import multi_head_attention_forward

    x, packed, out = normal(3, 1, 4), normal(12, 4), normal(4, 4)
    result, weights = multi_head_attention_forward(
        x, x, x, 4, 1, packed, None, None, None, False, 0.0, out, None, is_causal=True
    )
    q, k, v = np.split(x.asnumpy()[:, 0] @ packed.asnumpy().T, 3, 1)
    scores = np.tril(np.exp(q @ k.T / 2))
    assert_allclose(weights.asnumpy()[0], scores / scores.sum(1, keepdims=True), atol=1e-5)
    assert_allclose(result.asnumpy()[:, 0], weights.asnumpy()[0] @ v @ out.asnumpy().T, atol=1e-4)


def test_a_cell_of_the_users_steps_with_the_private_functions():
    from mindspore.nn.layer.rnn_cells import RNNCellBase, _rnn_tanh_cell

    cell, x, h = RNNCellBase(3, 2, False, 1), normal(4, 3), normal(4, 2)
    expected = np.tanh(x.asnumpy() @ cell.weight_ih.asnumpy().T + h.asnumpy() @ cell.weight_hh.asnumpy().T)
    assert_allclose(_rnn_tanh_cell(x, h, cell.weight_ih, cell.weight_hh, None, None).asnumpy(), expected, atol=1e-5)


@pytest.mark.parametrize("dtype", ["Float32", "mindspore.float32"])
def test_records_written_by_hand_load_and_parse(tmp_path, dtype):
    from mindspore.train.serialization import _exec_save, _parse_ckpt_proto

    path, values = tmp_path / "a.ckpt", np.arange(6, dtype=np.float32)
    _exec_save(path, {"w": [[2, 3], dtype, values]})
    assert ms.load_checkpoint(path)["w"].tolist() == [[0, 1, 2], [3, 4, 5]]
    (record,) = _parse_ckpt_proto(path, None, None).value
    assert (record.tag, record.tensor.tensor_type, record.tensor.tensor_content) == ("w", dtype, values.tobytes())


def test_parsing_checks_a_crc_and_refuses_a_cut_file(tmp_path):
    from mindspore.train.serialization import _parse_ckpt_proto

    path = tmp_path / "a.ckpt"
    ms.save_checkpoint({"w": normal(9)}, path, crc_check=True)
    assert list(_parse_ckpt_proto(path).value[0].tensor.dims) == [9]
    path.write_bytes(path.read_bytes()[:30])
    with pytest.raises(ValueError, match=r"a\.ckpt. is damaged"):
        _parse_ckpt_proto(path)


def test_parameters_load_from_prefixed_names():
    from mindspore.train.serialization import _load_dismatch_prefix_params

    net, lacking = nn.Dense(1, 1), ["weight", "bias"]
    _load_dismatch_prefix_params(net, {"model.weight": Tensor([[7.0]])}, lacking, False)
    assert (float(net.weight), lacking) == (7, ["bias"])


def test_a_function_warns_once():
    from mindspore.log import _LogActionOnce

    heard = []
    logger = types.SimpleNamespace(warning=heard.append)
    noisy = _LogActionOnce(logger, "test_a_function_warns_once")(lambda text: logger.warning(text))
    noisy("first"), noisy("second"), logger.warning("third")
    assert heard == ["first", "third"]


def test_types_of_arguments_are_checked_by_position_and_among_keywords():
    from mindspore._checkparam import args_type_check

    function = args_type_check(size=int, mode=str)(lambda size, **options: size)
    assert function(1, mode=None) == 1
    for args, kwargs in [(("1",), {}), ((1,), {"mode": 2})]:
        with pytest.raises(TypeError, match="must be"):
            function(*args, **kwargs)


def test_the_cells_of_a_sequence_can_be_replaced_together():
    chain = nn.SequentialCell(nn.ReLU(), nn.ReLU())
    chain.cell_list = [nn.Tanh()]
    assert_allclose(chain(Tensor([-1.0])).asnumpy(), np.tanh([-1]), atol=1e-6)


def test_a_name_that_is_only_listed_is_ignored_by_dunder_import():
    assert __import__("mindspore.ops", fromlist=["anything"]).Add is ms.ops.Add


def test_the_functions_for_pillow_images_act_as_pillow_does():
    from mindspore.dataset.vision import py_transforms_util as util
    from PIL import Image, ImageEnhance

    pixels = np.random.default_rng(0).integers(0, 256, (4, 4, 3), np.uint8)
    image = Image.fromarray(pixels)
    assert util.adjust_contrast(image, 1.5) == ImageEnhance.Contrast(image).enhance(1.5)
    assert_allclose(util.rotate(image, 90, Image.NEAREST, False, None, 0), np.rot90(pixels))
    assert_allclose(util.crop(image, 1, 2, 3, 1), pixels[1:, 2:3])
    assert_allclose(util.random_crop(image, 6, 1, False, 0, "constant"), np.pad(pixels, ((1, 1), (1, 1), (0, 0))))


def test_each_argument_goes_through_its_own_rule():
    from mindspore.parallel._transformer.layers import _args_type_validator_check, _valid_value_checks

    function = _args_type_validator_check(dtype=_valid_value_checks([ms.float32], "Layer"))(lambda size, dtype: size)
    assert function(3, ms.float32) == 3
    with pytest.raises(TypeError, match="For 'Layer', 'dtype' must be"):
        function(3, dtype=ms.int8)


def test_looking_a_name_up_leaves_the_modules_variables_alone():
    import mindspore.ops.functional as functional

    before = dict(vars(functional))
    assert functional.erfinv is functional.erfinv is ms.ops.erfinv
    assert vars(functional) == before


def test_a_checkpoint_manager_removes_only_its_own_old_files(tmp_path):
    for age, name in enumerate(["a-10_1.ckpt", "a-9_1.ckpt", "a-8_1.ckpt", "a-7_1.ckpt", "a-best.ckpt", "ab-1_1.ckpt"]):
        (tmp_path / name).touch()
        os.utime(tmp_path / name, (1000 - 50 * age,) * 2)
    manager = ms.ModelCheckpoint(directory=tmp_path)._manager
    manager.update_ckpoint_filelist(str(tmp_path), "a")
    manager.remove_oldest_ckpoint_file()
    manager.keep_one_ckpoint_per_minutes(1, 1000)
    assert sorted(os.listdir(tmp_path)) == ["a-8_1.ckpt", "a-9_1.ckpt", "a-best.ckpt", "ab-1_1.ckpt"]


def test_run_check_gives_the_version_and_the_device(capsys):
    from msjax.compat.top_level import run_check

    run_check()
    printed = capsys.readouterr().out
    assert "MindSpore version: 2.10" in printed and ms.get_context("device_target") in printed


def test_a_users_compose_borrows_the_check_of_its_arguments():
    from mindspore.dataset.transforms.validators import check_random_transform_ops

    class Sometimes:
        @check_random_transform_ops
        def __init__(self, transforms, prob=0.5):
            self.transforms = transforms

    assert Sometimes(transforms=[abs]).transforms == [abs]
    with pytest.raises(ValueError, match="empty"):
        Sometimes([])
    with pytest.raises(ValueError, match="prob"):
        Sometimes([abs], 2)


def test_a_users_loader_borrows_the_check_of_its_arguments(tmp_path):
    from mindspore.train.serialization import _check_checkpoint_param

    path = tmp_path.resolve() / "net.ckpt"
    with pytest.raises(ValueError, match="no file"):
        _check_checkpoint_param(path)
    path.touch()
    assert _check_checkpoint_param(path) == (str(path), None)
    assert _check_checkpoint_param(path, "head") == (str(path), ("head",))


def test_modules_that_mindspores_own_files_import_can_be_imported_from_them():
    from mindspore.dataset import GeneratorDataset, ds
    from mindspore.ops import P

    assert (ds.GeneratorDataset, P.MatMul) == (GeneratorDataset, ms.ops.MatMul)
