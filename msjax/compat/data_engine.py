"""What a library's text transform builds from `mindspore._c_dataengine` in its `parse` method."""

from __future__ import annotations

import numpy as np

from msjax.base import dtypes
from msjax.base.checks import check_type
from msjax.dataset.text import BasicTokenizer, Lookup, NormalizeForm, Vocab

__all__ = ["DE_C_INTER_NORMALIZE_FORM", "BasicTokenizerOperation", "LookupOperation", "Vocab", "mstype_to_detype"]

BasicTokenizerOperation = BasicTokenizer
DE_C_INTER_NORMALIZE_FORM = {form: form for form in NormalizeForm}


def mstype_to_detype(type_: dtypes.Type) -> np.dtype:
    """Return the dtype of a column, which is NumPy's."""
    return np.dtype(check_type("type_", type_, dtypes.Type).numpy)


class LookupOperation(Lookup):
    """`Lookup`, with its dtype by name."""

    def __init__(self, vocab: Vocab, unknown_token: str | None, data_type: str) -> None:
        super().__init__(vocab, unknown_token, dtypes.from_numpy(np.dtype(data_type)))
