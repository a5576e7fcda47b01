import functools

import numpy as np

import msjax as ms
from msjax import ops
from tests.ops.opinfo import OpInfo, Sample, primitive, randn


@functools.cache
def levenshtein(a, b):
    if not (a and b):
        return len(a) + len(b)
    return min(levenshtein(a[1:], b) + 1, levenshtein(a, b[1:]) + 1, levenshtein(a[1:], b[1:]) + (a[0] != b[0]))


def edit_distance(at, guesses, shape, truth_at, truths, truth_shape, normalize=True):
    pairs = [(tuple(guesses[at[:, 0] == n]), tuple(truths[truth_at[:, 0] == n])) for n in range(shape[0])]
    edits = np.array([levenshtein(*pair) for pair in pairs], float)
    return np.where(edits > 0, edits / [len(truth) for _, truth in pairs], 0) if normalize else edits


def words(*texts):
    places = np.array([[n, i] for n, text in enumerate(texts) for i in range(len(text))])
    return places, np.array([ord(letter) for letter in "".join(texts)]), np.array([len(texts), 8])


def no_repeat(tokens, scores, ngram_size):
    for beam in np.ndindex(tokens.shape[:2]):
        seen = tokens[beam].tolist()
        grams = [seen[i : i + ngram_size] for i in range(len(seen) - ngram_size + 1)]
        for token in range(scores.shape[2]):
            if [*seen, token][-ngram_size:] in grams:
                scores[beam][token] = np.finfo(np.float32).min
    return scores


def permute(tokens, indices, num_out_tokens=None):
    copies = sorted(np.ndindex(indices.shape), key=indices.__getitem__)
    return tokens[[copy[0] for copy in copies]][:num_out_tokens], np.array(list(map(copies.index, sorted(copies))))


TEXTS = *words("kitten", "", "ab", "", "flaw"), *words("sitting", "abc", "", "", "lawn")
TOKENS = np.array([[[1, 2, 1, 2, 3, 1, 2], [0, 3, 0, 0, 4, 1, 0]]])


RECORDS = [
    OpInfo(
        primitive(ops.EditDistance, "normalize"),
        edit_distance,
        [Sample(*TEXTS), Sample(*TEXTS, normalize=False)],
        (ms.float32,),
        differentiable=False,
        compiles=False,
    ),
    OpInfo(
        primitive(ops.NoRepeatNGram, "ngram_size"),
        no_repeat,
        [Sample(TOKENS, randn(1, 2, 5), ngram_size=size) for size in (3, 1, 8)],
        (ms.float32,),
    ),
    OpInfo(
        ops.moe_token_permute,
        permute,
        [Sample(randn(3, 2), np.array([[2, 0], [1, 2], [0, 1]])), Sample(randn(3, 2), np.array([1, 0, 1]), 2)],
        result=(None, ms.int32),
    ),
]
