"""`mindspore.mindrecord`: files of rows that MindSpore reads and writes too. `shards` describes their layout."""

from msjax.base.public_names import publish as _publish
from msjax.mindrecord.errors import MindRecordException as MindRecordException
from msjax.mindrecord.errors import MRMDefineIndexError as MRMDefineIndexError
from msjax.mindrecord.errors import MRMInvalidHeaderSizeError as MRMInvalidHeaderSizeError
from msjax.mindrecord.errors import MRMInvalidPageSizeError as MRMInvalidPageSizeError
from msjax.mindrecord.errors import MRMInvalidSchemaError as MRMInvalidSchemaError
from msjax.mindrecord.errors import MRMValidateDataError as MRMValidateDataError
from msjax.mindrecord.errors import ParamTypeError as ParamTypeError
from msjax.mindrecord.errors import ParamValueError as ParamValueError
from msjax.mindrecord.reader import FileReader as FileReader
from msjax.mindrecord.writer import FileWriter as FileWriter

_publish(__name__)
