"""`mindspore.dataset.text`: vocabularies, tokenizers and other transforms of strings."""

from msjax.base.public_names import publish as _publish
from msjax.dataset.text.chinese import JiebaMode as JiebaMode
from msjax.dataset.text.chinese import JiebaTokenizer as JiebaTokenizer
from msjax.dataset.text.patterns import RegexReplace as RegexReplace
from msjax.dataset.text.patterns import RegexTokenizer as RegexTokenizer
from msjax.dataset.text.patterns import UnicodeScriptTokenizer as UnicodeScriptTokenizer
from msjax.dataset.text.sentence_pieces import SentencePieceModel as SentencePieceModel
from msjax.dataset.text.sentence_pieces import SentencePieceTokenizer as SentencePieceTokenizer
from msjax.dataset.text.sentence_pieces import SentencePieceVocab as SentencePieceVocab
from msjax.dataset.text.sentence_pieces import SPieceTokenizerLoadType as SPieceTokenizerLoadType
from msjax.dataset.text.sentence_pieces import SPieceTokenizerOutType as SPieceTokenizerOutType
from msjax.dataset.text.sequences import AddToken as AddToken
from msjax.dataset.text.sequences import Ngram as Ngram
from msjax.dataset.text.sequences import SlidingWindow as SlidingWindow
from msjax.dataset.text.sequences import Truncate as Truncate
from msjax.dataset.text.sequences import TruncateSequencePair as TruncateSequencePair
from msjax.dataset.text.strings import ToNumber as ToNumber
from msjax.dataset.text.strings import to_bytes as to_bytes
from msjax.dataset.text.strings import to_str as to_str
from msjax.dataset.text.tokenizers import BasicTokenizer as BasicTokenizer
from msjax.dataset.text.tokenizers import BertTokenizer as BertTokenizer
from msjax.dataset.text.tokenizers import CaseFold as CaseFold
from msjax.dataset.text.tokenizers import NormalizeForm as NormalizeForm
from msjax.dataset.text.tokenizers import NormalizeUTF8 as NormalizeUTF8
from msjax.dataset.text.tokenizers import PythonTokenizer as PythonTokenizer
from msjax.dataset.text.tokenizers import UnicodeCharTokenizer as UnicodeCharTokenizer
from msjax.dataset.text.tokenizers import WhitespaceTokenizer as WhitespaceTokenizer
from msjax.dataset.text.tokenizers import WordpieceTokenizer as WordpieceTokenizer
from msjax.dataset.text.vectors import CharNGram as CharNGram
from msjax.dataset.text.vectors import FastText as FastText
from msjax.dataset.text.vectors import GloVe as GloVe
from msjax.dataset.text.vectors import ToVectors as ToVectors
from msjax.dataset.text.vectors import Vectors as Vectors
from msjax.dataset.text.vocab import Lookup as Lookup
from msjax.dataset.text.vocab import Vocab as Vocab
from msjax.dataset.text.wikipedia import FilterWikipediaXML as FilterWikipediaXML

_publish(__name__)
