"""MindRecord's exceptions. Each is also the built-in one that fits."""


class MindRecordException(Exception):
    """The base of the errors in what a writer or reader is given."""


class ParamValueError(MindRecordException, ValueError):
    """An argument has a wrong value."""


class ParamTypeError(MindRecordException, TypeError):
    """An argument has a wrong type."""


class MRMInvalidSchemaError(MindRecordException, ValueError):
    """A schema cannot be stored."""


class MRMDefineIndexError(MindRecordException, ValueError):
    """A field cannot be indexed."""


class MRMValidateDataError(MindRecordException, ValueError):
    """A row does not fit the schema."""


class MRMInvalidHeaderSizeError(MindRecordException, ValueError):
    """A header size is out of range, or too small for the file."""


class MRMInvalidPageSizeError(MindRecordException, ValueError):
    """A page size is out of range, or too small for a row."""
