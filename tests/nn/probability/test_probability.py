import numpy as np
import pytest
from scipy import integrate, stats

import msjax as ms
from msjax import Tensor, nn
from msjax.nn.probability import bijector as msb
from msjax.nn.probability import distribution as msd

REAL = np.array([-3.0, 0.25, 0.5, 0.9, 2.5, 7.0])
WHOLE = np.array([0.0, 1.0])
# The class, two sets of parameters, and SciPy's distribution for a set.
CASES = [
    (msd.Normal, (0.5, 2.0), (1.0, 1.5), stats.norm),
    (msd.HalfNormal, (0.3, 2.0), None, stats.halfnorm),
    (msd.Laplace, (0.4, 2.0), (1.0, 1.5), stats.laplace),
    (msd.StudentT, (5.0, 0.5, 2.0), None, stats.t),
    (msd.LogNormal, (0.5, 0.4), (0.2, 0.7), lambda loc, scale: stats.lognorm(scale, scale=np.exp(loc))),
    (msd.Logistic, (0.5, 2.0), None, stats.logistic),
    (msd.Cauchy, (0.5, 2.0), (1.0, 1.5), stats.cauchy),
    (msd.Gumbel, (0.5, 2.0), (1.0, 2.5), stats.gumbel_r),
    (msd.Uniform, (0.0, 2.0), (-1.0, 3.0), lambda low, high: stats.uniform(low, high - low)),
    (msd.Exponential, (1.5,), (0.7,), lambda rate: stats.expon(scale=1 / rate)),
    (msd.Gamma, (2.5, 1.5), (1.5, 2.0), lambda shape, rate: stats.gamma(shape, scale=1 / rate)),
    (msd.Beta, (2.5, 1.5), (1.5, 2.0), stats.beta),
    (msd.Bernoulli, (0.3,), (0.6,), stats.bernoulli),
    (msd.Geometric, (0.3,), (0.6,), lambda p: stats.geom(p, loc=-1)),
    (msd.Poisson, (2.5,), (1.5,), stats.poisson),
    (msd.Categorical, ([0.2, 0.5, 0.3],), ([0.1, 0.1, 0.8],), lambda p: stats.rv_discrete(values=(range(3), p))()),
]
each_case = pytest.mark.parametrize(("kind", "own", "other", "scipy"), CASES, ids=[case[0].__name__ for case in CASES])


def close(found, wanted, tolerance=2e-5):
    np.testing.assert_allclose(found.asnumpy(), wanted, rtol=tolerance, atol=tolerance)


def log_density(truth):
    return truth.logpmf if isinstance(truth.dist, stats.rv_discrete) else truth.logpdf


@each_case
def test_every_method_agrees_with_scipy(kind, own, other, scipy):
    dist, truth = kind(*own), scipy(*own)
    discrete = isinstance(truth.dist, stats.rv_discrete)
    points = WHOLE if discrete else REAL
    with np.errstate(divide="ignore"):
        wanted = {
            "log_prob": log_density(truth)(points),
            "prob": np.exp(log_density(truth)(points)),
            "cdf": truth.cdf(REAL),
            "log_cdf": np.log(truth.cdf(REAL)),
            "survival_function": truth.sf(REAL),
            "log_survival": np.log(truth.sf(REAL)),
        }
    if kind is not msd.Cauchy:
        wanted |= {"mean": truth.mean(), "sd": truth.std(), "var": truth.var()}
    if kind is not msd.Poisson:
        wanted["entropy"] = truth.entropy()

    @ms.jit
    def everything(at, anywhere):
        inputs = [(at,)] * 2 + [(anywhere,)] * 4 + [()] * 4
        found = {name: dist(name, *args) for name, args in zip(wanted, inputs, strict=False)}
        return found, dist.sample((4000,))

    found, draws = everything(Tensor(points, ms.float32), Tensor(REAL, ms.float32))
    for name in wanted:
        assert found[name].dtype == ms.float32
        close(found[name], wanted[name])
    assert (draws.shape, draws.dtype) == ((4000,), dist.dtype)
    np.testing.assert_allclose((draws.asnumpy()[:, None] <= REAL).mean(0), truth.cdf(REAL), atol=0.03)
    if kind is not msd.Uniform:
        grid = np.arange(9.0) if discrete else np.linspace(-1, 3, 4001)
        close(dist.mode(), grid[log_density(truth)(grid).argmax()], 1e-3)
    if other is not None:
        log_p, log_q = log_density(truth), log_density(scipy(*other))
        if discrete:
            counts = np.arange(min(truth.support()[1], 150) + 1)
            kl = np.sum(np.exp(log_p(counts)) * (log_p(counts) - log_q(counts)))
        else:
            ends = truth.ppf(1e-11), truth.isf(1e-11)
            ends = (-np.inf, np.inf) if kind is msd.Cauchy else ends
            kl = integrate.quad(lambda x: truth.pdf(x) * (log_p(x) - log_q(x)), *ends)[0]
        close(dist.kl_loss(kind.__name__, *map(Tensor, other)), kl)


def test_parameters_come_at_the_call_by_position_or_keyword(mode):
    x, mean, sd = Tensor([0.5, 1.0]), Tensor([[0.0], [2.0]]), Tensor(3.0)
    wanted = stats.norm([[0], [2]], 3).logpdf([0.5, 1])
    close(msd.Normal()("log_prob", x, mean, sd), wanted)
    close(msd.Normal(9.0, 3.0).log_prob(x, mean=mean), wanted)
    close(msd.Bernoulli().mean(probs1=Tensor(0.25)), 0.25)
    close(msd.Normal().cross_entropy("Normal", sd, sd, sd_a=sd, mean=sd), stats.norm(3, 3).entropy())
    assert msd.Normal().sample((5,), mean, x).shape == (5, 2, 2)
    assert msd.Categorical().sample((4,), Tensor([[0.0, 1.0], [1.0, 0.0]])).tolist() == [[1, 0]] * 4


def test_parameters_train_and_draws_are_reparameterized(mode):
    class Net(nn.Cell):
        def __init__(self):
            super().__init__()
            self.dist = msd.Normal(ms.Parameter(Tensor(1.0), name="mean"), 2.0)

        def construct(self, x):
            return self.dist.log_prob(x), msd.Normal(x, 1.0).sample((3,))

    net = Net()
    by_x, (by_mean,) = ms.grad(net, 0, net.trainable_params())(Tensor(4.0))
    close(by_mean, 3 / 4)
    close(by_x, 3 - 3 / 4)


def test_gradients_through_the_special_functions():
    close(ms.grad(lambda shape: msd.Gamma(shape, 2.0).sample((4000,)).mean())(Tensor(3.0)), 1 / 2, 0.02)
    close(ms.grad(lambda a: msd.Beta(a, 2.0).sample((4000,)).mean())(Tensor(3.0)), 2 / 25, 0.01)
    close(ms.grad(msd.Beta(3.0, 2.0).cdf)(Tensor(0.25)), stats.beta(3, 2).pdf(0.25))
    close(ms.grad(msd.StudentT(5.0, 1.0, 2.0).cdf)(Tensor([1.0, 2.0, -6.0])), stats.t(5, 1, 2).pdf([1, 2, -6]))
    with pytest.raises(ValueError, match="not supported"):
        ms.grad(lambda a: msd.Beta(a, 2.0).cdf(Tensor(0.25)))(Tensor(3.0))


def test_a_class_with_no_chance_leaves_gradients_finite():
    dist, probs = msd.Categorical(), Tensor([0.0, 0.25, 0.75])
    close(ms.grad(lambda p: dist.log_prob(Tensor(1), p))(probs), [0, 4, 0])
    close(ms.grad(dist.entropy)(probs), [0, -1 - np.log(0.25), -1 - np.log(0.75)])
    assert np.isnan(dist.log_prob(Tensor(3), probs).asnumpy())


def test_far_tails_keep_their_precision():
    close(msd.Normal(0.0, 1.0).log_survival(Tensor(30.0)), stats.norm.logsf(30))
    close(msd.Cauchy(0.0, 1.0).log_cdf(Tensor(-1e9)), stats.cauchy.logcdf(-1e9))


def test_a_seed_repeats_and_its_stream_advances():
    first, second = msd.Uniform(0.0, 1.0, seed=3), msd.Uniform(0.0, 1.0, seed=3)
    drawn = first.sample((3,)).tolist()
    assert drawn == second.sample((3,)).tolist() != first.sample((3,)).tolist()


def test_a_subclass_gets_the_methods_that_follow_from_its_own():
    class Decay(msd.Distribution):
        def __init__(self, rate):
            super().__init__(None, ms.float32, "Decay", {"param_dict": {"rate": rate}})
            self._add_parameter(rate, "rate")

        def _log_survival(self, value, rate=None):
            return -self._check_param_type(rate) * value

    close(Decay(2.0).log_cdf(Tensor(0.5)), stats.expon(scale=0.5).logcdf(0.5))
    with pytest.raises(NotImplementedError, match="prob is not implemented for the Decay"):
        Decay(2.0).prob(Tensor(0.5))


@pytest.mark.parametrize(
    ("bijector", "truth"),
    [
        (lambda: msb.Exp(), np.exp),
        (lambda: msb.PowerTransform(0.5), lambda x: (1 + x / 2) ** 2),
        (lambda: msb.ScalarAffine(-2.0, 1.0), lambda x: 1 - 2 * x),
        (lambda: msb.Softplus(2.0), lambda x: np.log1p(np.exp(2 * x)) / 2),
        (lambda: msb.GumbelCDF(1.0, 2.0), stats.gumbel_r(1, 2).cdf),
        (lambda: msb.Invert(msb.Exp()), np.log),
    ],
)
def test_bijectors(bijector, truth):
    bijector, x = bijector(), np.array([0.25, 1.0, 3.0])
    slope = np.log(np.abs(truth(x + 1e-6) - truth(x - 1e-6)) / 2e-6)
    close(bijector("forward", Tensor(x)), truth(x))
    close(bijector.inverse(Tensor(truth(x))), x)
    close(bijector.forward_log_jacobian(Tensor(x)), slope)
    close(bijector.inverse_log_jacobian(Tensor(truth(x))), -slope)


class Negation(msb.Bijector):
    def _forward(self, x):
        return -x

    _inverse = _forward


def test_transformed_distributions(mode):
    x, base = Tensor([0.5, 2.0]), msd.Normal(1.0, 2.0)
    close(msb.Exp()(base)("log_prob", x), stats.lognorm(2, scale=np.e).logpdf([0.5, 2]))
    flipped = msd.TransformedDistribution(msb.ScalarAffine(-3.0, 1.0), base)
    close(flipped("cdf", x), stats.norm(-2, 6).cdf([0.5, 2]))
    close(flipped.mean(), -2)
    close(Negation()(base)("cdf", x), stats.norm(-1, 2).cdf([0.5, 2]))


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: msd.Normal(0.0, -1.0), ValueError, "'sd' must be positive"),
        (lambda: msd.Normal([0.0, 1.0], [1.0, 1.0, 1.0]), ValueError, "broadcast"),
        (lambda: msd.Normal(dtype=ms.int32), TypeError, "floating point"),
        (lambda: msd.Normal(0.0).mean(), TypeError, "'sd' has no value"),
        (lambda: msd.Normal(0.0, 1.0).mean(scale=Tensor(1.0)), TypeError, "scale"),
        (lambda: msd.Normal(0.0, 1.0).kl_loss("Gamma", 1.0, 1.0), NotImplementedError, "Gamma"),
        (lambda: msd.Uniform(1.0, 0.0), ValueError, "high - low"),
        (lambda: msd.Bernoulli(1.5), ValueError, "between 0 and 1"),
        (lambda: msd.Categorical([0.5, 0.6]), ValueError, "sum of probs"),
        (lambda: msd.Cauchy(0.0, 1.0).sd(), ValueError, "no variance"),
        (lambda: msd.Poisson(1.0).entropy(), NotImplementedError, "entropy"),
        (lambda: msb.Exp().forward(Tensor(1)), TypeError, "floating point"),
    ],
)
def test_bad_input(call, error, words):
    with pytest.raises(error, match=words):
        call()
