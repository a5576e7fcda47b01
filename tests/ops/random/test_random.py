"""Random operators: their distributions, from fixed seeds, and their streams."""

import numpy as np
import pytest
from scipy import special, stats

import msjax as ms
from msjax import Tensor, ops
from tests.ops.opinfo import covers

N = 4000
SHAPE = (N,)
LEAST_P = 1e-4
WEIGHTS = np.array([1, 0, 2, 5], np.float32)


def zeros(dtype=np.float32):
    return Tensor(np.zeros(N, dtype))


def f32(values):
    return Tensor(values, ms.float32)


def table(rows):
    """Parametrize over (operator, draw, truth), and count the operators as covered."""
    covers(*(row[0] for row in rows))
    return pytest.mark.parametrize(("draw", "truth"), [pytest.param(*row[1:], id=row[0].__name__) for row in rows])


def assert_frequencies(drawn, chances):
    counts, chances = np.bincount(np.ravel(drawn).astype(int), minlength=len(chances)), np.float64(chances)
    assert not counts[chances == 0].any()
    wanted = chances / chances.sum() * counts.sum()
    assert stats.chisquare(counts[chances > 0], wanted[chances > 0]).pvalue > LEAST_P


@table(
    [
        (ops.rand, lambda: ops.rand(N), stats.uniform()),
        (ops.rand_like, lambda: ops.rand_like(zeros()), stats.uniform()),
        (ops.UniformReal, lambda: ops.UniformReal(1, 2)(SHAPE), stats.uniform()),
        (ops.Uniform, lambda: ops.Uniform(-1.0, 3.0)(zeros()), stats.uniform(-1, 4)),
        (ops.uniform, lambda: ops.uniform(SHAPE, f32(2), f32([5])), stats.uniform(2, 3)),
        (ops.uniform_, lambda: zeros().uniform_(-2, -1), stats.uniform(-2, 1)),
        (Tensor.uniform, lambda: zeros().uniform(1.0, 3.0), stats.uniform(1, 2)),
        (ops.randn, lambda: ops.randn(SHAPE), stats.norm()),
        (ops.randn_like, lambda: ops.randn_like(zeros()), stats.norm()),
        (ops.standard_normal, lambda: ops.standard_normal(SHAPE, seed=3, seed2=4), stats.norm()),
        (ops.StandardNormal, lambda: ops.StandardNormal()(Tensor(SHAPE)), stats.norm()),
        (ops.normal, lambda: ops.normal((1,), zeros() + 2, 3), stats.norm(2, 3)),
        (ops.normal_, lambda: zeros().normal_(1, 0.5), stats.norm(1, 0.5)),
        (ops.LogNormalReverse, lambda: zeros().log_normal(1.0, 0.5), stats.lognorm(0.5, scale=np.e)),
        (ops.TruncatedNormal, lambda: ops.TruncatedNormal()(SHAPE), stats.truncnorm(-2, 2)),
        (
            ops.ParameterizedTruncatedNormal,
            lambda: ops.ParameterizedTruncatedNormal()(SHAPE, *map(f32, (1, 2, 21, 30))),
            stats.truncnorm(10, 14.5, 1, 2),
        ),
        (ops.standard_laplace, lambda: ops.standard_laplace(SHAPE), stats.laplace()),
        (ops.StandardLaplace, lambda: ops.StandardLaplace()(SHAPE), stats.laplace()),
        (ops.laplace, lambda: ops.laplace(SHAPE, f32(1), f32(2)), stats.laplace(1, 2)),
        (ops.Cauchy, lambda: zeros().cauchy(1.0, 2.0), stats.cauchy(1, 2)),
        (ops.exponential_, lambda: zeros().exponential_(4), stats.expon(scale=0.25)),
        (ops.gamma, lambda: ops.gamma(SHAPE, f32([3]), f32(2)), stats.gamma(3, scale=2)),
        (ops.Gamma, lambda: ops.Gamma()(SHAPE, f32([0.5]), f32(3)), stats.gamma(0.5, scale=3)),
        (ops.random_gamma, lambda: ops.random_gamma(Tensor(SHAPE), f32([1, 4]))[:, 1], stats.gamma(4)),
        (ops.RandomGamma, lambda: ops.RandomGamma()(SHAPE, f32([2, 4]))[:, 0], stats.gamma(2)),
        (ops.rrelu, lambda: ops.rrelu(zeros() - 2, 0.25, 0.5), stats.uniform(-1, 0.5)),
        (ops.gumbel_softmax, lambda: ops.gumbel_softmax(f32(np.zeros((N, 2))))[:, 0], stats.uniform()),
    ]
)
def test_continuous_distribution(draw, truth):
    values = draw()
    assert (values.shape, values.dtype) == (SHAPE, ms.float32)
    assert stats.kstest(values.asnumpy(), truth.cdf).pvalue > LEAST_P


POISSON = np.append(stats.poisson(2).pmf(range(6)), stats.poisson(2).sf(5))


@table(
    [
        (ops.randint, lambda: ops.randint(1, 4, SHAPE), [0, 1, 1, 1]),
        (ops.randint_like, lambda: ops.randint_like(zeros(np.int8), 0, 2), [1, 1]),
        (ops.UniformInt, lambda: ops.UniformInt()(SHAPE, Tensor(2, ms.int32), Tensor(4, ms.int32)), [0, 0, 1, 1]),
        (ops.uniform, lambda: ops.uniform(SHAPE, Tensor(0), Tensor(3), dtype=ms.int32), [1, 1, 1]),
        (ops.random_, lambda: zeros(np.uint8).random_() // 64, [1] * 4),
        (ops.poisson, lambda: ops.poisson(SHAPE, f32([2])).clip(0, 6), POISSON),
        (ops.Poisson, lambda: ops.Poisson()(SHAPE, f32([2])).clip(0, 6), POISSON),
        (ops.random_poisson, lambda: ops.random_poisson(SHAPE, f32([9, 2]))[:, 1].clip(0, 6), POISSON),
        (ops.RandomPoisson, lambda: ops.RandomPoisson()(SHAPE, f32([2, 9]))[:, 0].clip(0, 6), POISSON),
        (ops.bernoulli, lambda: ops.bernoulli(zeros(), 0.2), [4, 1]),
        (ops.Bernoulli, lambda: ops.Bernoulli(3)(zeros(np.int32), f32([0.75])), [1, 3]),
        (ops.bernoulli_, lambda: zeros().bernoulli_(0.2), [4, 1]),
        (ops.bernoulli_ext, lambda: (zeros() + 0.25).bernoulli(), [3, 1]),
        (ops.multinomial, lambda: f32(WEIGHTS).multinomial(N), WEIGHTS),
        (ops.Multinomial, lambda: ops.Multinomial()(f32([WEIGHTS[::-1], WEIGHTS]), N)[1], WEIGHTS),
        (
            ops.multinomial_with_replacement,
            lambda: ops.multinomial_with_replacement(f32([WEIGHTS] * N), 1, 0, 2)[:, 0],
            WEIGHTS,
        ),
        (
            ops.MultinomialWithReplacement,
            lambda: ops.MultinomialWithReplacement(N, True)(f32(WEIGHTS), Tensor(1), Tensor(0)),
            WEIGHTS,
        ),
        (ops.random_categorical, lambda: f32([[1000, -np.inf, 1001]]).random_categorical(N), [1, 0, np.e]),
        (ops.RandomCategorical, lambda: ops.RandomCategorical(ms.int16)(f32([[0, 0, 1]]), N, 5), [1, 1, np.e]),
        (ops.gumbel_softmax, lambda: ops.gumbel_softmax(f32([[0, 1]] * N), hard=True)[:, 1], [1, np.e]),
        (
            ops.uniform_candidate_sampler,
            lambda: ops.uniform_candidate_sampler(Tensor([[1]]), 1, N, False, 4, 0, True)[0],
            [1, 0, 1, 1],
        ),
        (
            ops.log_uniform_candidate_sampler,
            lambda: ops.log_uniform_candidate_sampler(Tensor([[1]]), 1, N, False, 3)[0],
            np.diff(np.log([1, 2, 3, 4])),
        ),
    ]
)
def test_discrete_distribution(draw, truth):
    assert_frequencies(draw().asnumpy(), truth)


@table(
    [
        (ops.shuffle, lambda: ops.shuffle(Tensor(np.arange(5))), 5),
        (ops.RandomShuffle, lambda: ops.RandomShuffle()(Tensor(np.arange(5))), 5),
        (ops.randperm, lambda: ops.randperm(5), 5),
        (ops.RandpermV2, lambda: ops.RandpermV2()(Tensor([5])), 5),
        (ops.Randperm, lambda: ops.Randperm(6)(Tensor([4]))[:4], 4),
        (ops.multinomial, lambda: ops.multinomial(f32([1, 1, 1]), 3, False), 3),
        (ops.choice_with_mask, lambda: ops.choice_with_mask(Tensor([True, True, True, False]), 3)[0][:, 0], 3),
        (ops.UniformCandidateSampler, lambda: ops.UniformCandidateSampler(1, 4, True, 4)(Tensor([[0]]))[0], 4),
    ]
)
def test_permutations_are_fair(draw, truth):
    drawn = np.array([draw().asnumpy() for _ in range(150)])
    assert (np.sort(drawn) == np.arange(truth)).all()
    assert_frequencies(drawn[:, 0], [1] * truth)


@covers(ops.RandomChoiceWithMask)
def test_padding_follows_the_choices():
    indices, valid = ops.RandomChoiceWithMask(5)(Tensor([[False, True], [True, False]]))
    assert sorted(indices.tolist()[:2]) == [[0, 1], [1, 0]]
    assert (indices.tolist()[2:], valid.tolist()) == ([[0, 0]] * 3, [True, True, False, False, False])
    assert ops.Randperm(4, pad=9)(Tensor([2])).tolist()[2:] == [9, 9]


@covers(ops.LogUniformCandidateSampler)
def test_expected_counts_of_unique_candidates_are_unbiased():
    sampler, sums = ops.LogUniformCandidateSampler(1, 5, True, 12), []
    for _ in range(300):
        sampled, _, counts = sampler(Tensor([[0]]))
        assert len(set(sampled.tolist())) == 5
        sums.append((1 / counts.asnumpy()).sum())
    assert stats.ttest_1samp(sums, 12).pvalue > LEAST_P


@covers(ops.ComputeAccidentalHits)
def test_accidental_hits():
    rows, places, weights = ops.ComputeAccidentalHits(2)(Tensor([[7, 2], [5, 5], [9, 4]]), Tensor([9, 2, 7]))
    assert (rows.tolist(), places.tolist()) == ([0, 0, 2], [2, 1, 0])
    assert weights.tolist() == [np.finfo(np.float32).min] * 3


@covers(ops.RandomGammaGrad)
def test_slope_of_a_gamma_sample():
    alpha, sample = np.array([0.5, 3.0]), np.array([0.2, 4.0])
    ahead, behind = (special.gammaincinv(alpha + h, special.gammainc(alpha, sample)) for h in (1e-6, -1e-6))
    np.testing.assert_allclose(
        ops.RandomGammaGrad()(Tensor(alpha), Tensor(sample)).asnumpy(), (ahead - behind) / 2e-6, 1e-5
    )


@covers(ops.NonDeterministicInts)
def test_non_deterministic_ints_ignore_the_seed():
    first = ops.NonDeterministicInts()((4,))
    ms.set_seed(0)
    assert first.dtype is ms.int64
    assert first.tolist() != ops.NonDeterministicInts()((4,)).tolist()


@pytest.mark.parametrize("seed", [None, 5])
@pytest.mark.parametrize("compiled", [False, True])
def test_draws_advance_and_repeat_under_set_seed(seed, compiled):
    def draw(x):
        return ops.rand(4, seed=seed) + ops.dropout(x, seed=seed)

    def two_draws():
        ms.set_seed(1)
        return [run(f32([1, 1, 1, 1])).tolist() for _ in range(2)]

    run = ms.jit(draw) if compiled else draw
    first, second = two_draws()
    assert first != second
    assert two_draws() == [first, second]


def test_a_generator_has_its_own_stream():
    first, second = (zeros().normal_(generator=ms.Generator().manual_seed(3)).tolist() for _ in range(2))
    assert first == second


def test_in_place_draws_write_and_the_others_do_not():
    x = zeros()
    x.uniform()
    assert not x.asnumpy().any()
    x.uniform_(1, 2)
    assert x.asnumpy().all()


def test_half_precision_never_reaches_the_open_end():
    assert ops.rand(N, dtype=ms.bfloat16).astype(ms.float32).asnumpy().max() < 1


def test_normal_has_a_gradient_for_its_mean():
    assert ms.grad(lambda mean: ops.normal((3, 2), mean, 2.0))(f32([0, 1])).tolist() == [3, 3]


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: ops.randint(3, 3, (2,)), "high - low"),
        (lambda: ops.randint(0, 300, (2,), dtype=ms.int8), "range of Int8"),
        (lambda: ops.rand(2, dtype=ms.int32), "floating point"),
        (lambda: ops.randperm(200, dtype=ms.int8), "cannot hold"),
        (lambda: ops.bernoulli(zeros(), 1.5), "holds 1.5"),
        (lambda: ops.gamma((2,), f32([-1]), f32([1])), "alpha"),
        (lambda: ops.multinomial(f32([1, -1]), 1), "at least 0"),
        (lambda: ops.multinomial(f32([0, 0]), 1), "largest weight"),
        (lambda: ops.multinomial(f32([1, 1]), 3, False), "3 samples"),
        (lambda: ops.dropout(zeros(), 1.5), "'p'"),
    ],
)
def test_impossible_settings_are_refused(call, words):
    with pytest.raises(ValueError, match=words):
        call()


@covers(ops.dropout, ops.Dropout, ops.DropoutGrad)
def test_dropout_keeps_the_mean_and_its_gradient_shares_the_mask():
    x = zeros() + 3
    out, mask = ops.Dropout(0.75)(x)
    assert_frequencies(mask.asnumpy(), [1, 3])
    np.testing.assert_allclose(out.asnumpy(), 4 * mask.asnumpy(), 1e-6)
    assert ops.DropoutGrad(0.75)(x, mask).tolist() == out.tolist()
    out, gradient = ms.value_and_grad(lambda v: ops.dropout(v, 0.75))(x)
    assert_frequencies(out.asnumpy() / 12, [3, 1])
    assert (3 * gradient).tolist() == out.tolist()
    assert not ops.dropout(x, 1.0).asnumpy().any()
    assert ops.dropout(x, training=False).tolist() == x.tolist()


@covers(ops.DropoutGenMask, ops.DropoutDoMask)
def test_packed_masks():
    mask = ops.DropoutGenMask()(SHAPE, f32(0.25))
    assert (mask.shape, mask.dtype) == ((512,), ms.uint8)
    assert_frequencies(ops.DropoutDoMask()(zeros() + 1, mask, 0.25).asnumpy() / 4, [3, 1])


@table(
    [
        (ops.dropout1d, lambda x: ops.dropout1d(x, 0.75), 1),
        (ops.dropout2d, lambda x: ops.dropout2d(x, 0.75), 2),
        (ops.dropout3d, lambda x: ops.dropout3d(x, 0.75), 3),
        (ops.Dropout2D, lambda x: ops.Dropout2D(0.25)(x)[0], 2),
        (ops.Dropout3D, lambda x: ops.Dropout3D(0.25)(x)[1] * 4, 3),
    ]
)
def test_channels_are_dropped_whole(draw, truth):
    channels = draw(f32(np.ones((20, 30) + (2,) * truth))).asnumpy().reshape(600, -1)
    assert (channels == channels[:, :1]).all()
    assert_frequencies(channels[:, 0] / 4, [3, 1])


def test_forms_of_1_8(v1):
    out, mask = ops.dropout2d(f32(np.ones((4, 4, 1, 1))))
    assert out.tolist() == (2 * mask).tolist()
    assert_frequencies(zeros().bernoulli().asnumpy(), [1, 1])
    assert ops.multinomial(f32([0, 1]), num_sample=2).tolist() == [1, 1]
    assert ops.standard_normal((3,), 1, 2).tolist() == ops.standard_normal((3,), 0, 2).tolist()
    assert ops.standard_laplace(SHAPE, 1, 2).tolist() == zeros().standard_laplace(0, 2).tolist()
