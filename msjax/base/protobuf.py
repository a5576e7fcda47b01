"""Protobuf messages that are described at run time, since generated code would tie msjax to one release of protobuf."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any


def message_classes(syntax: str, layout: Mapping[str, Sequence[str]]) -> dict[str, Any]:
    """Return a class for each message. A field is written "[repeated] TYPE NAME", and they are numbered from 1."""
    from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

    field = descriptor_pb2.FieldDescriptorProto
    source = descriptor_pb2.FileDescriptorProto(name="messages.proto", syntax=syntax)
    for name, fields in layout.items():
        message = source.message_type.add(name=name)
        for number, (*repeated, kind, label) in enumerate(map(str.split, fields), 1):
            count = field.LABEL_REPEATED if repeated else field.LABEL_OPTIONAL
            added = message.field.add(name=label, number=number, label=count)
            if kind in layout:
                added.type, added.type_name = field.TYPE_MESSAGE, kind
            else:
                added.type = field.Type.Value(f"TYPE_{kind.upper()}")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(source)
    return {name: message_factory.GetMessageClass(pool.FindMessageTypeByName(name)) for name in layout}


def framed(number: int, parts: list[Any]) -> list[Any]:
    """Put before some bytes the key and the length that make them a field of a message."""
    head, length = bytearray([number << 3 | 2]), sum(map(len, parts))
    while length > 127:
        head.append(length & 127 | 128)
        length >>= 7
    return [bytes([*head, length]), *parts]
