"""The generic checks, run on every record."""

import copy
import itertools
import warnings

import jax
import numpy as np
import pytest

import msjax as ms
from msjax.runtime import devices
from msjax.transforms.structure import flatten, unflatten
from tests.ops.opinfo import GRADIENT_TOLERANCE, TOLERANCE, State, all_records


def host(tensor):
    array = tensor.asnumpy()
    return (
        array.astype(np.float64)
        if tensor.is_floating_point()
        else array.astype(complex)
        if tensor.is_complex()
        else array
    )


class Call:
    """A sample in one dtype: its arrays as Tensors, and the same rounded values for the reference."""

    def __init__(self, info, sample, dtype):
        self.info = info
        leaves, self.structure = flatten((sample.args, sample.kwargs), lambda x: isinstance(x, (np.ndarray, State)))
        self.states = [i for i, leaf in enumerate(leaves) if isinstance(leaf, State)]
        arrays = [leaf.array if isinstance(leaf, State) else leaf for leaf in leaves]
        self.floats = [i for i, array in enumerate(arrays) if array.dtype in (np.float64, np.complex128)]
        self._tensors = [ms.Tensor(array, dtype if i in self.floats else None) for i, array in enumerate(arrays)]
        self.arrays = [host(tensor) for tensor in self._tensors]

    def tensors(self):
        return [ms.Parameter(x) if i in self.states else x.copy() for i, x in enumerate(self._tensors)]

    def run(self, tensors, form=None):
        args, kwargs = unflatten(self.structure, tensors)
        return outputs((form or self.info.forms[0]).call(*args, **kwargs)) + [tensors[i] * 1 for i in self.states]

    def over(self, positions):
        """The call as a function of some of its Tensors, and those Tensors."""
        tensors = self.tensors()

        def function(*chosen):
            return self.run(list((dict(enumerate(tensors)) | dict(zip(positions, chosen, strict=True))).values()))

        return function, [tensors[i] for i in positions]

    def expected(self, arrays=None):
        args, kwargs = unflatten(self.structure, [array.copy() for array in arrays or self.arrays])
        with warnings.catch_warnings(action="ignore"):
            return [np.asarray(x) for x in outputs(self.info.reference(*args, **kwargs))]


def outputs(result):
    return [x for item in result for x in outputs(item)] if isinstance(result, (tuple, list)) else [result]


def assert_close(found, wanted, label):
    assert len(found) == len(wanted), label
    for tensor, truth in zip(found, wanted, strict=True):
        if not isinstance(tensor, ms.Tensor):
            np.testing.assert_equal(tensor, truth, label)
            continue
        truth = host(truth) if isinstance(truth, ms.Tensor) else truth
        assert tensor.shape == truth.shape, label
        if (tolerance := TOLERANCE.get(str(tensor.dtype))) is None:
            np.testing.assert_array_equal(host(tensor), truth.astype(host(tensor).dtype), label)
        else:
            truth = host(ms.Tensor(truth, tensor.dtype))  # so that both overflow alike
            scale = np.abs(truth[np.isfinite(truth)]).max(initial=0) or 1
            np.testing.assert_allclose(host(tensor), truth, tolerance, tolerance * min(scale, 1), err_msg=label)


def cases(info, everything):
    """Every sample in one dtype, and the first sample in half precision and in one dtype of each other kind."""
    kinds = {type(dtype): dtype for dtype in reversed(info.dtypes)}
    for n, sample in enumerate(info.samples):
        allowed = [dtype for dtype in sample.dtypes or info.dtypes if dtype in info.dtypes]
        extra = [dtype for dtype in allowed[1:] if n == 0 and dtype in (ms.float16, kinds.get(type(dtype)))]
        for dtype in allowed if everything else allowed[:1] + [d for d in extra if not isinstance(d, ms.UInt)]:
            if isinstance(dtype, (ms.Float, ms.Complex)) or _fits(sample, dtype):
                yield f"sample {n} in {dtype}", sample, dtype


def _fits(sample, dtype):
    arrays = flatten((sample.args, sample.kwargs), lambda x: isinstance(x, np.ndarray))[0]
    return all(np.isfinite(x).all() and not (isinstance(dtype, ms.UInt) and (x < 0).any()) for x in arrays)


def check_value(info, everything):
    """The values and dtypes, in every spelling."""
    used = set()
    for label, sample, dtype in cases(info, everything):
        call = Call(info, sample, dtype)
        wanted = call.expected()
        result = info.result(dtype) if callable(info.result) else info.result
        dtypes = result if isinstance(result, (tuple, list)) else [result] * len(wanted)
        for n, form in enumerate(info.forms):
            if form.when is None or form.when(*sample.args, **sample.kwargs):
                used.add(n)
                found = call.run(call.tensors(), form)
                assert_close(found, wanted, f"{form.operator.__name__}, {label}")
                for tensor, stated in zip(found, dtypes, strict=True):
                    assert not isinstance(tensor, ms.Tensor) or tensor.dtype is (stated or dtype), label
    assert used == set(range(len(info.forms))), "a spelling took no sample"


def check_gradient(info, everything):
    """Reverse mode on the tape and compiled forward mode, against central differences in a random direction."""
    rng = np.random.default_rng(0)
    for sample in [s for n, s in enumerate(info.samples) if n == 0 or s.grad is not None]:
        call = Call(info, sample, ms.float64)
        chosen = (
            [i for i in call.floats if i not in info.static] if info.differentiable is True else info.differentiable
        )
        function, inputs = call.over(chosen)
        if sample.grad is not None:
            np.testing.assert_allclose(host(ms.grad(function)(*inputs)), sample.grad, GRADIENT_TOLERANCE, 1e-12)
            continue
        steps = [rng.standard_normal(x.shape) if i in chosen else None for i, x in enumerate(call.arrays)]
        ahead, behind = (
            call.expected([x if step is None else x + h * step for x, step in zip(call.arrays, steps, strict=True)])
            for h in (1e-6, -1e-6)
        )
        found, pullback = ms.vjp(function, *inputs)
        live = [n for n, x in enumerate(found) if isinstance(x, ms.Tensor) and x.is_floating_point()]
        slopes = {n: (ahead[n] - behind[n]) / 2e-6 for n in live}
        seeds = [rng.standard_normal(np.shape(x)) for x in ahead]
        gradients = pullback([ms.Tensor(seed) for seed in seeds])
        projected = sum((host(g) * steps[i]).sum() for g, i in zip(gradients, chosen, strict=True))
        wanted = sum((slopes[n] * seeds[n]).sum() for n in live)
        np.testing.assert_allclose(projected, wanted, GRADIENT_TOLERANCE, GRADIENT_TOLERANCE, err_msg="reverse mode")
        if info.compiles:
            tangents = ms.jvp(function, inputs, [ms.Tensor(steps[i]) for i in chosen])[1]
            for n in live:
                np.testing.assert_allclose(host(tangents[n]), slopes[n], GRADIENT_TOLERANCE, GRADIENT_TOLERANCE)


def _variables(info):
    sample = info.samples[0]
    call = Call(info, sample, (sample.dtypes or info.dtypes)[0])
    return call, [i for i in range(len(call.arrays)) if i not in info.static]


def check_jit(info, everything):
    call, chosen = _variables(info)
    function, inputs = call.over(chosen)
    assert_close(ms.jit(function)(*inputs), call.run(call.tensors()), "compiled")


EDGES = [np.nan, np.inf, -np.inf, 0.0, -0.0, 1.0, -1.0, 300.0, -3e9]


def _outcome(call, tensors, uses_host):
    ms.set_seed(0)
    with pytest.MonkeyPatch.context() as patch, warnings.catch_warnings(action="error", category=RuntimeWarning):
        patch.setattr(devices, "uses_host", uses_host)
        try:
            return call.run([copy.copy(x) for x in tensors])
        except (ValueError, TypeError, IndexError, RuntimeError) as error:
            return type(error)


def check_host(info, everything):
    """The kernels over NumPy against the compiled ones: on a sample, and with edge values in its first input."""
    if jax.default_backend() != "cpu":
        pytest.skip("kernels run on the host only where the CPU is the device")
    for label, sample, dtype in itertools.islice(cases(info, everything), None if everything else 1):
        call = Call(info, sample, dtype)
        inputs = [call.tensors()]
        if isinstance(dtype, ms.Float) and (first := [i for i in call.floats if i not in info.static][:1]):
            edged, x = call.tensors(), call.tensors()[first[0]]
            edged[first[0]] = type(x)(ms.Tensor(np.resize(EDGES, x.shape), x.dtype))
            inputs.append(edged)
        for tensors in inputs:
            found, wanted = (_outcome(call, tensors, uses_host) for uses_host in (True, False))
            if isinstance(found, type) or isinstance(wanted, type):
                assert found is wanted, label
                continue
            assert [getattr(x, "dtype", None) for x in found] == [getattr(x, "dtype", None) for x in wanted], label
            assert_close(found, wanted, label)


def check_vmap(info, everything):
    """A batch of the sample and a scaled copy of it, against a loop."""
    call, chosen = _variables(info)
    function, inputs = call.over(chosen)
    scaled = [i in call.floats and x.is_floating_point() for i, x in zip(chosen, inputs, strict=True)]
    others = [type(x)(x * 0.875 if scale else x) for x, scale in zip(inputs, scaled, strict=True)]
    batches = [type(x)(ms.Tensor(np.stack([x.asnumpy(), y.asnumpy()]))) for x, y in zip(inputs, others, strict=True)]
    pairs = zip(function(*inputs), function(*others), strict=True)
    mapped = (ms.Tensor, int, float)
    wanted = [
        np.stack([host(ms.Tensor(z)) for z in pair]) if isinstance(pair[0], mapped) else pair[0] for pair in pairs
    ]
    assert_close(ms.vmap(function)(*batches), wanted, "batched")


def _parameters():
    for family, info in all_records():
        call = flatten((info.samples[0].args, info.samples[0].kwargs), lambda x: isinstance(x, (np.ndarray, State)))[0]
        variable = len(call) > len(info.static)
        applies = {
            check_value: True,
            check_gradient: info.differentiable and variable and isinstance(info.dtypes[0], ms.Float),
            check_host: True,
            check_jit: info.compiles,
            check_vmap: info.compiles and variable,
        }
        for check in filter(applies.get, applies):
            name = check.__name__.removeprefix("check_")
            marks = [pytest.mark.xfail(reason=info.gaps[name], strict=True)] if name in info.gaps else []
            yield pytest.param(check, info, id=f"{family}-{info.name}-{name}", marks=marks)


@pytest.mark.parametrize(("check", "info"), list(_parameters()))
def test_record(check, info, request):
    check(info, request.config.getoption("--all-dtypes"))
