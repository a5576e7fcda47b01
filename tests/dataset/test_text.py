"""dataset.text. The expected tokens and ids are MindSpore 2.10's, except where a test says otherwise."""

import numpy as np
import pytest

import msjax as ms
import msjax.dataset as ds
from msjax.dataset import text

VOCAB = text.Vocab.from_list(["un", "##able", "é", ","], ["[UNK]", "[CLS]"])
MIXED = "Héllo,  Straße\t[CLS]中文 ﬁ①$5 [unused12]a\u200bb—c"


def lists(columns):
    return [column.tolist() for column in columns]


def test_vocabularies():
    assert text.Vocab.from_list(["a", "b"], ["<p>"], False).vocab() == {"a": 0, "b": 1, "<p>": 2}
    source = ds.NumpySlicesDataset({"t": [list("cbbaad"), list("cdddee")]})
    assert text.Vocab.from_dataset(source, None, (2, 3), 3, ["<p>"]).vocab() == {"<p>": 0, "a": 1, "b": 2, "c": 3}
    assert (VOCAB.tokens_to_ids(["un", "qq"]), VOCAB.tokens_to_ids(["un"])) == ([2, -1], 2)
    assert (VOCAB.ids_to_tokens([1, 99]), VOCAB.ids_to_tokens(1)) == (["[CLS]", ""], "[CLS]")
    with pytest.raises(ValueError, match="more than once"):
        text.Vocab.from_list(["a"], ["a"])


@pytest.mark.parametrize("saved", ["a,1\nb b,2\nc", "\ufeffa,1\r\nb b,2\r\nc\r\n\r\n"])
def test_vocabulary_file_as_saved_on_any_system(tmp_path, saved):
    (tmp_path / "v").write_bytes(saved.encode())
    assert text.Vocab.from_file(tmp_path / "v", ",").vocab() == {"a": 0, "b b": 1, "c": 2}
    assert text.Vocab.from_file(tmp_path / "v", vocab_size=1).vocab() == {"a,1": 0}


def test_lookup():
    np.testing.assert_array_equal(text.Lookup(VOCAB, "[UNK]")(["un", "q"]), np.int32([2, 0]), strict=True)
    with pytest.raises(RuntimeError, match="'q' is not in the vocabulary"):
        text.Lookup(VOCAB)("q")


def test_simple_tokenizers():
    spaced = text.WhitespaceTokenizer(True)
    assert lists(spaced(" é b\u3000c\x1cd\xa0e ")) == [["é", "b", "c\x1cd", "e"], [1, 4, 8, 13], [3, 5, 11, 14]]
    assert lists(spaced("  ")) == [[""], [0], [0]]
    assert lists(text.UnicodeCharTokenizer(True)("é b")) == [["é", " ", "b"], [0, 2, 3], [2, 3, 4]]
    assert text.PythonTokenizer(str.split)(np.array(["a b", "c d"])).tolist() == [["a", "b"], ["c", "d"]]
    with pytest.raises(RuntimeError, match="must be text"):
        spaced(3)


def test_basic_tokenizer():
    assert "|".join(text.BasicTokenizer()(MIXED)) == "Héllo|,|Straße|[CLS]|中|文|ﬁ①|$|5|[unused12]|a|b|—|c"
    lowered = text.BasicTokenizer(True, True, preserve_unused_token=False)(MIXED)
    assert "|".join(lowered) == "hello|,|  |strasse| |[|cls|]|中|文| |fi1|$|5| |[|unused12|]|ab|—|c"
    assert (text.CaseFold()("Straße"), text.NormalizeUTF8()("ﬁ①")) == ("strasse", "fi1")


def test_word_pieces():
    assert text.WordpieceTokenizer(VOCAB)(["unable", "unx", "é"]).tolist() == ["un", "##able", "[UNK]", "é"]
    assert text.WordpieceTokenizer(VOCAB, unknown_token="")(["unx"]).tolist() == ["unx"]
    assert text.WordpieceTokenizer(VOCAB, max_bytes_per_token=3)("unable").tolist() == ["[UNK]"]


def test_bert_does_not_repeat_the_text_before_a_special_token_as_mindspore_does():
    tokens, starts, stops = lists(text.BertTokenizer(VOCAB, lower_case=True, with_offsets=True)("Un, UNABLE [CLS] unx"))
    assert tokens == ["un", ",", "un", "##able", "[CLS]", "[UNK]"]
    assert (starts, stops) == ([0, 2, 4, 6, 11, 17], [2, 3, 6, 10, 16, 20])


def test_sequences_and_numbers():
    assert text.Truncate(2)([[1, 2, 3], [4, 5, 6]]).tolist() == [[1, 2], [4, 5]]
    assert lists(text.TruncateSequencePair(5)([1, 2, 3, 4], [5, 6, 7, 8])) == [[1, 2, 3], [5, 6]]
    assert text.AddToken("x")([["a"], ["b"]]).tolist() == [["x", "a"], ["x", "b"]]
    assert text.ToNumber(ms.int64)(["1", " 2", "3.7", str(2**62 + 1)]).tolist() == [1, 2, 3, 2**62 + 1]
    for kind, bad in ((ms.int8, "300"), (ms.float32, "1e40"), (ms.int32, "x")):
        with pytest.raises(RuntimeError, match="ToNumber"):
            text.ToNumber(kind)([bad])
    assert text.to_bytes(np.array(["é"])).tolist() == [b"\xc3\xa9"]
    assert text.to_str(np.array([b"\xc3\xa9"])).tolist() == ["é"]


def test_wikipedia_markup_leaves_its_words():
    lines = {
        "<text>Rome in 42 &lt;ref&gt;a note&lt;/ref&gt;{{cite}}</text>": "rome in four two",
        "[[Image:a.png|thumb|20px|A cap]] [[Category:Towns|x]] [[de:Rom]] [[to|there]]": "a cap towns there",
        "[http://a.example the site]&amp;nbsp;here 中": "the site here",
        "#REDIRECT [[Rome]]": "",
    }
    assert text.FilterWikipediaXML()(np.array(list(lines))).tolist() == list(lines.values())


def test_an_empty_vocab_is_refused():
    with pytest.raises(RuntimeError, match="no tokens"):
        text.Vocab().tokens_to_ids("a")


def test_a_number_past_float64_is_not_read_as_infinity():
    assert text.ToNumber(ms.float64)(["-Inf", "1e308"]).tolist() == [-np.inf, 1e308]
    with pytest.raises(RuntimeError, match="2e308"):
        text.ToNumber(ms.float64)("2e308")
