"""`mindspore.dataset`: input pipelines that run on the host, ahead of the training step.

Begin with a source, such as `GeneratorDataset`, `ImageFolderDataset` or `MindDataset`. `map`, `shuffle`, `batch` and
the other methods each return a new pipeline. Looping over one gives each row as a list of Tensors, one for each column.

>>> import mindspore.dataset as ds
>>> data = ds.NumpySlicesDataset([1, 2, 3], ["x"], shuffle=False).map(lambda x: x * 10).batch(2)
>>> [x.tolist() for (x,) in data]
[[10, 20], [30]]
"""

import importlib as _importlib
from types import ModuleType as _Module

from msjax.base.public_names import publish as _publish
from msjax.dataset import config as config
from msjax.dataset import samplers as samplers
from msjax.dataset.base import Dataset as Dataset
from msjax.dataset.batching import BatchDataset as BatchDataset
from msjax.dataset.batching import BatchInfo as BatchInfo
from msjax.dataset.batching import BucketBatchByLengthDataset as BucketBatchByLengthDataset
from msjax.dataset.batching import PaddedBatchDataset as PaddedBatchDataset
from msjax.dataset.cache import DatasetCache as DatasetCache
from msjax.dataset.callbacks import DSCallback as DSCallback
from msjax.dataset.graphs import GraphData as GraphData
from msjax.dataset.graphs import OutputFormat as OutputFormat
from msjax.dataset.graphs import SamplingStrategy as SamplingStrategy
from msjax.dataset.image_folder import ImageFolderDataset as ImageFolderDataset
from msjax.dataset.image_sources import Cifar10Dataset as Cifar10Dataset
from msjax.dataset.image_sources import Cifar100Dataset as Cifar100Dataset
from msjax.dataset.image_sources import FashionMnistDataset as FashionMnistDataset
from msjax.dataset.image_sources import KMnistDataset as KMnistDataset
from msjax.dataset.image_sources import MnistDataset as MnistDataset
from msjax.dataset.iterators import DictIterator as DictIterator
from msjax.dataset.iterators import TupleIterator as TupleIterator
from msjax.dataset.mapping import FilterDataset as FilterDataset
from msjax.dataset.mapping import MapDataset as MapDataset
from msjax.dataset.mapping import ProjectDataset as ProjectDataset
from msjax.dataset.mapping import RenameDataset as RenameDataset
from msjax.dataset.named.classes import Caltech101Dataset as Caltech101Dataset
from msjax.dataset.named.classes import Caltech256Dataset as Caltech256Dataset
from msjax.dataset.named.classes import CelebADataset as CelebADataset
from msjax.dataset.named.classes import Flowers102Dataset as Flowers102Dataset
from msjax.dataset.named.classes import Food101Dataset as Food101Dataset
from msjax.dataset.named.classes import LFWDataset as LFWDataset
from msjax.dataset.named.classes import LSUNDataset as LSUNDataset
from msjax.dataset.named.classes import ManifestDataset as ManifestDataset
from msjax.dataset.named.classes import OmniglotDataset as OmniglotDataset
from msjax.dataset.named.classes import Places365Dataset as Places365Dataset
from msjax.dataset.named.classes import RenderedSST2Dataset as RenderedSST2Dataset
from msjax.dataset.named.classes import SUN397Dataset as SUN397Dataset
from msjax.dataset.named.corpora import AGNewsDataset as AGNewsDataset
from msjax.dataset.named.corpora import AmazonReviewDataset as AmazonReviewDataset
from msjax.dataset.named.corpora import CLUEDataset as CLUEDataset
from msjax.dataset.named.corpora import CoNLL2000Dataset as CoNLL2000Dataset
from msjax.dataset.named.corpora import DBpediaDataset as DBpediaDataset
from msjax.dataset.named.corpora import EnWik9Dataset as EnWik9Dataset
from msjax.dataset.named.corpora import IMDBDataset as IMDBDataset
from msjax.dataset.named.corpora import IWSLT2016Dataset as IWSLT2016Dataset
from msjax.dataset.named.corpora import IWSLT2017Dataset as IWSLT2017Dataset
from msjax.dataset.named.corpora import Multi30kDataset as Multi30kDataset
from msjax.dataset.named.corpora import PennTreebankDataset as PennTreebankDataset
from msjax.dataset.named.corpora import SogouNewsDataset as SogouNewsDataset
from msjax.dataset.named.corpora import SQuADDataset as SQuADDataset
from msjax.dataset.named.corpora import SST2Dataset as SST2Dataset
from msjax.dataset.named.corpora import UDPOSDataset as UDPOSDataset
from msjax.dataset.named.corpora import WikiTextDataset as WikiTextDataset
from msjax.dataset.named.corpora import YahooAnswersDataset as YahooAnswersDataset
from msjax.dataset.named.corpora import YelpReviewDataset as YelpReviewDataset
from msjax.dataset.named.detection import CocoDataset as CocoDataset
from msjax.dataset.named.detection import KITTIDataset as KITTIDataset
from msjax.dataset.named.detection import VOCDataset as VOCDataset
from msjax.dataset.named.detection import WIDERFaceDataset as WIDERFaceDataset
from msjax.dataset.named.packed import EMnistDataset as EMnistDataset
from msjax.dataset.named.packed import PhotoTourDataset as PhotoTourDataset
from msjax.dataset.named.packed import QMnistDataset as QMnistDataset
from msjax.dataset.named.packed import SemeionDataset as SemeionDataset
from msjax.dataset.named.packed import STL10Dataset as STL10Dataset
from msjax.dataset.named.packed import SVHNDataset as SVHNDataset
from msjax.dataset.named.packed import USPSDataset as USPSDataset
from msjax.dataset.named.pairs import CityscapesDataset as CityscapesDataset
from msjax.dataset.named.pairs import DIV2KDataset as DIV2KDataset
from msjax.dataset.named.pairs import FlickrDataset as FlickrDataset
from msjax.dataset.named.pairs import SBDataset as SBDataset
from msjax.dataset.named.pairs import SBUDataset as SBUDataset
from msjax.dataset.named.speech import CMUArcticDataset as CMUArcticDataset
from msjax.dataset.named.speech import GTZANDataset as GTZANDataset
from msjax.dataset.named.speech import LibriTTSDataset as LibriTTSDataset
from msjax.dataset.named.speech import LJSpeechDataset as LJSpeechDataset
from msjax.dataset.named.speech import SpeechCommandsDataset as SpeechCommandsDataset
from msjax.dataset.named.speech import TedliumDataset as TedliumDataset
from msjax.dataset.named.speech import YesNoDataset as YesNoDataset
from msjax.dataset.named.synthetic import FakeImageDataset as FakeImageDataset
from msjax.dataset.named.synthetic import RandomDataset as RandomDataset
from msjax.dataset.ordering import ConcatDataset as ConcatDataset
from msjax.dataset.ordering import FlatMapDataset as FlatMapDataset
from msjax.dataset.ordering import PartDataset as PartDataset
from msjax.dataset.ordering import RepeatDataset as RepeatDataset
from msjax.dataset.ordering import ShuffleDataset as ShuffleDataset
from msjax.dataset.ordering import SkipDataset as SkipDataset
from msjax.dataset.ordering import TakeDataset as TakeDataset
from msjax.dataset.ordering import ZipDataset as ZipDataset
from msjax.dataset.ordering import zip as zip
from msjax.dataset.python_sources import GeneratorDataset as GeneratorDataset
from msjax.dataset.python_sources import NumpySlicesDataset as NumpySlicesDataset
from msjax.dataset.python_sources import PaddedDataset as PaddedDataset
from msjax.dataset.python_sources import _Slices as _Slices
from msjax.dataset.records import MindDataset as MindDataset
from msjax.dataset.records import _FileSampler as _FileSampler
from msjax.dataset.samplers import DistributedSampler as DistributedSampler
from msjax.dataset.samplers import IterSampler as IterSampler
from msjax.dataset.samplers import PKSampler as PKSampler
from msjax.dataset.samplers import RandomSampler as RandomSampler
from msjax.dataset.samplers import Sampler as Sampler
from msjax.dataset.samplers import SequentialSampler as SequentialSampler
from msjax.dataset.samplers import Shuffle as Shuffle
from msjax.dataset.samplers import SubsetRandomSampler as SubsetRandomSampler
from msjax.dataset.samplers import SubsetSampler as SubsetSampler
from msjax.dataset.samplers import WeightedRandomSampler as WeightedRandomSampler
from msjax.dataset.schema import Schema as Schema
from msjax.dataset.serialization import compare as compare
from msjax.dataset.serialization import deserialize as deserialize
from msjax.dataset.serialization import serialize as serialize
from msjax.dataset.serialization import show as show
from msjax.dataset.sources import MappableDataset as MappableDataset
from msjax.dataset.sources import SourceDataset as SourceDataset
from msjax.dataset.sources import _Part as _Part
from msjax.dataset.sync import SyncWaitDataset as SyncWaitDataset
from msjax.dataset.text_sources import CSVDataset as CSVDataset
from msjax.dataset.text_sources import TextFileDataset as TextFileDataset
from msjax.dataset.tfrecords import TFRecordDataset as TFRecordDataset
from msjax.dataset.tfrecords import _Column as _Column
from msjax.dataset.transfer import TransferDataset as TransferDataset

_publish(__name__)  # the private classes above too, which pickled datasets hold


def __getattr__(name: str) -> _Module:
    if name in ("audio", "text", "transforms", "vision"):  # loaded on first use, since vision brings OpenCV and Pillow
        return _importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
