import math

import pytest

import msjax as ms
from msjax import Tensor, nn, ops
from tests.ops.opinfo import covers

ANSWERS = [
    ("scalar_add", (7, 2), 9), ("scalar_sub", (7, 2), 5), ("scalar_mul", (7, 2), 14), ("scalar_div", (7, 2), 3.5),
    ("scalar_floordiv", (-7, 2), -4), ("scalar_mod", (-7, 2), 1), ("scalar_pow", (2, 3), 8),
    ("scalar_uadd", (-2,), -2), ("scalar_usub", (2,), -2), ("scalar_log", (math.e,), 1.0),
    ("scalar_max", (7, 2), 7), ("scalar_min", (7, 2), 2), ("scalar_eq", (2, 2), True), ("scalar_ne", (2, 2), False),
    ("scalar_lt", (2, 2), False), ("scalar_le", (2, 2), True), ("scalar_gt", (3, 2), True),
    ("scalar_ge", (1, 2), False),
    ("bool_not", (True,), False), ("bool_and", (True, False), False), ("bool_or", (False, True), True),
    ("is_", (None, None), True), ("is_not", (0, None), True), ("string_concat", ("a", "b"), "ab"),
    ("tuple_setitem", ((1, 2), -1, 5), (1, 5)), ("list_setitem", ([1, 2], 0, 5), [5, 2]),
    ("tuple_reversed", ((1, 2, 3),), (3, 2, 1)), ("tail", ((1, 2, 3),), (2, 3)),
    ("make_slice", (1, 5, 2), slice(1, 5, 2)),
    ("make_dict", (("a", "b"), (1, 2)), {"a": 1, "b": 2}), ("dict_getitem", ({"a": 1}, "a"), 1),
    ("dict_setitem", ({"a": 1}, "b", 2), {"a": 1, "b": 2}), ("in_dict", ("a", {"a": 1}), True),
    ("not_in_dict", ("a", {"a": 1}), False), ("zip_operation", ((1, 2), (3, 4, 5)), ((1, 3), (2, 4))),
    ("hyper_add", ((1, (2,)), (3, (4,))), (4, (6,))), ("tuple_div", ((4, 6), (2, 3)), (2, 2)),
    ("shape_mul", ((2, 3, 4),), 24), ("shape_mul", ((),), 1),
    ("reduced_shape", ((2, 3, 4), -1), (2, 3, 1)), ("reduced_shape", ((2, 3, 4), ()), (1, 1, 1)),
    ("broadcast_gradient_args", ((2, 1, 1, 4), (3, 1, 4)), ((1, 2), (0, 2))),
    ("broadcast_gradient_args", ((1, 4), (1, 4)), ((), ())),
]  # fmt: skip


class Calls(nn.Cell):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def construct(self, *args):
        return self.function(*args)


@covers(*(getattr(ops, name) for name, _, _ in ANSWERS))
def test_constants(mode):
    found = Calls(lambda: [getattr(ops, name)(*args) for name, args, _ in ANSWERS])()
    for (name, _, wanted), value in zip(ANSWERS, found, strict=True):
        assert (value, type(value)) == (wanted, type(wanted)), name


@covers(ops.array_to_scalar)
def test_numbers_known_only_at_run_time(mode):
    def compute(x):
        n = ops.array_to_scalar(x)
        inside = ops.bool_and(ops.scalar_gt(n, 0), ops.bool_not(ops.scalar_ge(n, 5)))
        return ops.scalar_max(n, 4), ops.scalar_div(n, 2), ops.scalar_log(n), inside, ops.bool_or(inside, n == 9)

    net = Calls(compute)
    for n in (3, 7, 9):
        found = [float(value) for value in net(Tensor([n]))]
        assert found == pytest.approx([max(n, 4), n / 2, math.log(n), float(n < 5), float(n != 7)])


def test_1_8_divides_ints_towards_zero(v1, mode):
    assert [ops.scalar_div(x, y) for x, y in ((7, 2), (-7, 2), (-6, 2), (7.0, 2))] == [3, -3, -3, 3.5]
    assert float(Calls(lambda x: ops.scalar_div(ops.array_to_scalar(x), 2))(Tensor(-7))) == -3


@covers(ops.switch_layer)
def test_switch_layer(mode):
    layers = nn.ReLU(), ops.neg
    net = Calls(lambda index, x: ops.switch_layer(index, layers)(x))
    assert [net(Tensor(i), Tensor([-1.0, 2.0])).tolist() for i in (0, 1)] == [[0, 2], [1, -2]]


@covers(ops.isconstant)
def test_only_a_graphs_inputs_are_not_constant(mode):
    fixed = Tensor([1.0])
    net = Calls(lambda x: (ops.isconstant(x), ops.isconstant((1, x)), ops.isconstant(fixed), ops.isconstant(3)))
    assert net(Tensor([2.0])) == (mode == ms.PYNATIVE_MODE, mode == ms.PYNATIVE_MODE, True, True)


def test_setting_an_item_leaves_the_original():
    items, table = [1, 2], {"a": 1}
    ops.list_setitem(items, 0, 5)
    ops.dict_setitem(table, "a", 5)
    assert (items, table) == ([1, 2], {"a": 1})


def test_sizes_must_divide():
    with pytest.raises(ValueError, match=r"tuple_div.*\(4, 7\) and \(2, 3\)"):
        ops.tuple_div((4, 7), (2, 3))


@covers(ops.make_coo_tensor, ops.make_csr_tensor, ops.make_row_tensor, ops.csr_tensor_get_indptr)
@covers(ops.coo_tensor_get_indices, ops.coo_tensor_get_values, ops.coo_tensor_get_dense_shape)
def test_sparse_parts(mode):
    def parts(pointers, places, values):
        coo = ops.make_coo_tensor(places, values, (2, 3))
        csr = ops.make_csr_tensor(pointers, places[:, 1], values, (2, 3))
        rows = ops.make_row_tensor(places[:, 0], values[:, None], (4, 1))
        read = ops.coo_tensor_get_indices(coo), ops.csr_tensor_get_indptr(csr), ops.row_tensor_get_values(rows)
        return ops.row_tensor_get_dense_shape(rows), coo.to_dense(), csr.to_dense(), *read

    shape, *found = Calls(parts)(Tensor([0, 1, 2], ms.int32), Tensor([[0, 2], [1, 0]], ms.int32), Tensor([5.0, 6.0]))
    dense = [[0, 0, 5], [6, 0, 0]]
    assert shape == (4, 1)
    assert [x.tolist() for x in found] == [dense, dense, [[0, 2], [1, 0]], [0, 1, 2], [[5], [6]]]
