"""MindIR files made node by node, in the forms that MindSpore's releases write."""

import numpy as np

from msjax.exporting.mindir.schema import messages

CODES = {"float32": 1, "int32": 6, "int64": 7, "bool": 9}
MONAD = object()


def fill(tensor, array):
    tensor.dims.extend(array.shape)
    tensor.data_type, tensor.raw_data = CODES[array.dtype.name], array.tobytes()


def store(attribute, value, is_item=False):
    if isinstance(value, tuple):
        attribute.type = 20
        for item in value:
            store(attribute.values.add(), item, True)
    elif isinstance(value, (np.ndarray, np.generic)):
        attribute.type = 19
        fill(attribute.tensors.add(), np.asarray(value))
    elif isinstance(value, np.dtype):
        attribute.type = 19
        attribute.tensors.add(name=b"value0", data_type=CODES[value.name])
    elif isinstance(value, str):
        attribute.type, attribute.s = 8, value.encode()
    elif isinstance(value, float):
        attribute.type, attribute.f = 1, value
    elif value is None or value is MONAD:
        attribute.type = 25 if value is None else 23
    elif is_item:
        attribute.type = 7
        attribute.ints.append(value)
    else:
        attribute.type, attribute.i = 9 if isinstance(value, bool) else 7, int(value)


class Function:
    """The names of values are bytes, and any other input becomes a constant."""

    def __init__(self, model, graph, name):
        self.model, self.graph, self.name = model, graph, name
        graph.name = name

    def input(self, name, like=None):
        info = self.graph.input.add(name=self.name + b":" + name.encode())
        if like is not None:
            info.tensor.add(dims=like.shape, data_type=CODES[like.dtype.name])
        return info.name

    def weight(self, name, array):
        fill(tensor := self.graph.parameter.add(name=self.name + b":" + name.encode()), array)
        return tensor.name

    def _add(self, op_type, inputs):
        names = [x if isinstance(x, bytes) else self.constant(x) for x in inputs]
        name = self.name + b":%d" % len(self.graph.node)
        return self.graph.node.add(name=name, output=[name], input=names, op_type=op_type)

    def constant(self, value):
        store((node := self._add(b"Constant", [])).attribute.add(name=b"value"), value)
        return node.name

    def op(self, operator, *inputs, gives=None, **attributes):
        name = f"{operator}:{len(self.model.primitives)}".encode()
        primitive = self.model.primitives.add(name=name, op_type=operator.encode())
        for label, value in attributes.items():
            store(primitive.attribute.add(name=label.encode()), value)
        node = self._add(b"REF::" + name, inputs)
        if gives is not None:
            node.attribute.add(name=b"shape", type=19).tensors.add(dims=gives[1], data_type=CODES[gives[0]])
        return node.name

    def call(self, callee, *inputs):
        return self._add(b"REF::" + getattr(callee, "name", callee), inputs).name

    def branch(self, condition, first, second):
        """Each arm is a function and its arguments."""
        arms = [self.op("Partial", function.name, *arguments) for function, *arguments in (first, second)]
        return self.call(self.op("Switch", condition, *arms))

    def returns(self, value):
        self.graph.output.add(name=value)


class File(Function):
    def __init__(self):
        model = messages()["Model"](producer_name=b"MindSpore", little_endian=True)
        super().__init__(model, model.graph, b"main")

    def function(self, name, count):
        """Return a further function, and its parameters."""
        function = Function(self.model, self.model.functions.add(), name.encode())
        return function, *(function.input(f"p{i}") for i in range(count))

    def save(self, folder, result=None):
        if result is not None:
            self.returns(result)
        (folder / "net.mindir").write_bytes(self.model.SerializeToString())
        return folder / "net.mindir"


def doubling(x):
    """`while (x * w).sum() < 100: x = x * 2`, then `x + 1` if there were over 3 rounds, and else `x - 1`."""
    main = File()
    given, weight = main.input("x", x), main.weight("w", np.full(x.shape, 2, np.float32))
    header, y, n = main.function("header", 2)
    body, z, m = main.function("body", 2)
    after, last, count = main.function("after", 2)
    (up,), (down,) = main.function("up", 0), main.function("down", 0)
    total = header.op("ReduceSum", header.op("Mul", y, header.op("Load", weight, MONAD)), (), keep_dims=False)
    header.returns(header.branch(header.op("Less", total, np.float32(100)), (body, y, n), (after, y, n)))
    again = body.call(header, body.op("Muls", z, 2), body.op("ScalarAdd", m, 1))
    body.returns(body.op("Depend", again, body.op("UpdateState", MONAD, again)))
    after.returns(after.branch(after.op("ScalarGt", count, 3), (up,), (down,)))
    up.returns(up.op("Add", last, np.float32(1)))  # a value of the function around it
    down.returns(down.op("Sub", last, np.float32(1)))
    main.returns(main.call(header, given, 0))
    return main
