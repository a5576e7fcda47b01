"""Strategy files and `rank_N` folders, as MindSpore writes them. Its 2.10 cuts these cases into the same parts."""

import json

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import msjax as ms
from msjax import Parameter, Tensor, nn

WHOLE = np.arange(32, dtype=np.float32).reshape(8, 4)
# The devices, the map, the optimizer's step and size; then the number of parts along each axis, and each rank's.
LAYOUTS = {
    "rows": ([4], [0, -1], 0, 0, (4, 1), [(0, 0), (1, 0), (2, 0), (3, 0)]),
    "repeated": ([2, 2], [-1, 1], 0, 0, (1, 2), [(0, 0), (0, 0), (0, 1), (0, 1)]),
    "turned": ([2, 2], [0, 1], 0, 0, (2, 2), [(0, 0), (1, 0), (0, 1), (1, 1)]),
    "rows and optimizer": ([2, 2], [0, -1], 2, 2, (4, 1), [(0, 0), (2, 0), (1, 0), (3, 0)]),
    "optimizer in pairs": ([4], [-1, -1], 1, 2, (2, 1), [(0, 0), (1, 0), (0, 0), (1, 0)]),
}


def parts(layout, whole=WHOLE):
    (rows, columns), places = LAYOUTS[layout][4:]
    return [np.hsplit(np.vsplit(whole, rows)[i], columns)[j] for i, j in places]


def strategy(path, layout, name="weight", stage=0):
    fields = ("dev_matrix", "tensor_map", "opt_weight_shard_step", "opt_weight_shard_size")
    item = dict(zip(fields, LAYOUTS[layout], strict=False), field=0)
    content = {"parallel_strategy_item": {"op": {"stage": stage}}, "parallel_layout_item": {name: item}}
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(content))
    return path


def save(folder, arrays, file="net-1_9.ckpt", name="weight", first=0):
    for rank, array in enumerate(arrays, first):
        (folder / f"rank_{rank}").mkdir(parents=True, exist_ok=True)
        ms.save_checkpoint({name: array, "step": np.array([7])}, folder / f"rank_{rank}" / file)
    return [folder / f"rank_{rank}" / file for rank in range(first, first + len(arrays))]


def loaded(*args, **options):
    ms.load_distributed_checkpoint(net := nn.Dense(4, 8, has_bias=False), *args, **options)
    return net.weight.asnumpy()


@pytest.mark.parametrize("old", LAYOUTS)
def test_parts_join_and_are_cut_anew(old, tmp_path):
    files, source = save(tmp_path / "old", parts(old)), strategy(tmp_path / "old.json", old)
    assert_array_equal(loaded(files, None, source), WHOLE)
    sliced = [Parameter(Tensor(part), "weight") for part in parts(old)]
    assert_array_equal(ms.merge_sliced_parameter(sliced, ms.build_searched_strategy(source)).asnumpy(), WHOLE)
    for new in LAYOUTS:
        target = strategy(tmp_path / "new.json", new)
        ms.transform_checkpoints(tmp_path / "old", tmp_path / new, "all", source, target)
        for rank, wanted in enumerate(parts(new)):
            needed = {i: files[i] for i in ms.rank_list_for_transform(rank, source, target)}
            ms.transform_checkpoint_by_rank(rank, needed, tmp_path / f"own{rank}.ckpt", source, target)
            for path in (tmp_path / new / f"rank_{rank}/all{rank}.ckpt", tmp_path / f"own{rank}.ckpt"):
                assert {k: v.tolist() for k, v in ms.load_checkpoint(path).items()} == {
                    "weight": wanted.tolist(),
                    "step": [7],
                }
        assert_array_equal(loaded([tmp_path / f"own{rank}.ckpt" for rank in range(4)]), WHOLE)


@pytest.mark.parametrize("merged", ["all.ckpt", "all.json"])
def test_the_stages_of_a_pipeline_join(merged, tmp_path):
    for stage, (layout, name) in enumerate((("rows", "first"), ("turned", "second"))):
        own = strategy(tmp_path / f"stages/{stage}.json", layout, name, stage)
        save(tmp_path / "old", parts(layout, WHOLE + stage), name=name, first=4 * stage)
    with pytest.raises(ValueError, match=r"ranks \[4, 5, 6, 7\].*merge_pipeline_strategys"):
        ms.transform_checkpoints(tmp_path / "old", tmp_path, "net", own)
    ms.merge_pipeline_strategys(tmp_path / "stages", tmp_path / merged)
    assert list(ms.build_searched_strategy(tmp_path / merged)["1-second"].tensor_map[0].dim) == [0, 1]
    ms.transform_checkpoints(tmp_path / "old", tmp_path, "net", tmp_path / merged)
    found = ms.load_segmented_checkpoints(tmp_path / "rank_0")
    assert_array_equal([found["first"].asnumpy(), found["second"].asnumpy()], [WHOLE, WHOLE + 1])


def test_the_last_complete_set_is_taken_and_none_is_an_error(tmp_path):
    source = strategy(tmp_path / "old.json", "rows")
    older, newer = (save(tmp_path, parts("rows", WHOLE + n), f"net-1_{n}.ckpt") for n in (9, 10))
    unfinished = save(tmp_path, parts("rows"), "net-2_1.ckpt")
    unfinished[1].unlink()
    unfinished[1].write_bytes(unfinished[0].read_bytes()[:30])
    assert_array_equal(loaded(tmp_path, None, source), WHOLE + 10)
    with pytest.raises(ValueError, match="different steps"):
        loaded([*older[:2], *newer[2:]], None, source)
    older[0].unlink(), newer[3].unlink()
    with pytest.raises(ValueError, match=r"no complete checkpoint.*ranks \[1\] of 4"):
        loaded(tmp_path, None, source)
    with pytest.raises(ValueError, match="part of the checkpoint is missing"):
        loaded(newer, None, source)
    with pytest.raises(ValueError, match="part of 'weight' that rank 1 held"):
        ms.transform_checkpoint_by_rank(0, {0: newer[0]}, tmp_path / "own.ckpt", source)
    assert not (tmp_path / "own.ckpt").exists()


def test_unified_safetensors_load_and_are_cut_anew(tmp_path):
    save(tmp_path / "old", parts("turned"), name="w")
    ms.unified_safetensors(tmp_path / "old", strategy(tmp_path / "old.json", "turned", "w"), tmp_path / "one")
    options = {"format": "safetensors", "unified_safetensors_dir": tmp_path / "one", "name_map": {"w": "weight"}}
    assert_array_equal(loaded(**options), WHOLE)
    target = strategy(tmp_path / "new.json", "rows")
    ms.load_distributed_checkpoint(None, None, target, dst_safetensors_dir=tmp_path / "new", **options)
    assert_array_equal(ms.load_checkpoint(tmp_path / "new/rank_2/net.safetensors")["weight"].asnumpy(), WHOLE[4:6])


@pytest.mark.parametrize(
    ("content", "error", "message"),
    [
        ("", ValueError, "missing or empty"),
        ("[1", ValueError, "not a strategy file"),
        ('{"parallel_layout_item": {"w": {"dev_matrix": [2], "tensor_map": [1]}}}', ValueError, "layout of 'w'"),
        ('{"parallel_layout_item": {"w": {"param_split_shape": [1, 3]}}}', NotImplementedError, "unequal parts"),
    ],
)
def test_a_bad_strategy_is_refused(content, error, message, tmp_path):
    (tmp_path / "bad.json").write_text(content)
    with pytest.raises(error, match=message):
        ms.rank_list_for_transform(0, tmp_path / "bad.json")
