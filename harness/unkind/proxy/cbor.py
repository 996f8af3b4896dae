"""The part of CBOR that Kubernetes writes: Go's strings as byte strings, its bytes under a tag, every length given."""

import struct
from base64 import b64encode
from io import BytesIO
from typing import Any

_UNSIGNED, _NEGATIVE, _BYTES, _TEXT, _ARRAY, _MAP, _TAG = range(7)
_AS_BASE64, _SELF_DESCRIBED = 22, 55799
_CONSTANTS = {20: False, 21: True, 22: None}
_FLOATS = {25: ">e", 26: ">f", 27: ">d"}


def decode(body: bytes) -> Any:
    """Raises ValueError for anything else."""
    stream = BytesIO(body)
    value = _item(stream)
    if stream.read(1):
        raise ValueError("more follows the value")
    return value


def _item(stream: BytesIO, *, as_base64: bool = False) -> Any:
    major, short = divmod(_take(stream, 1)[0], 32)
    if short > 27:
        raise ValueError("no length is given")
    extra = _take(stream, 1 << short - 24) if short >= 24 else b""
    number = int.from_bytes(extra) if extra else short
    if major in (_UNSIGNED, _NEGATIVE):
        return number if major == _UNSIGNED else -1 - number
    if major in (_BYTES, _TEXT):
        data = _take(stream, number)
        return (b64encode(data) if as_base64 else data).decode(errors="replace")
    if major == _ARRAY:
        return [_item(stream) for _ in range(number)]
    if major == _MAP:
        return {_key(stream): _item(stream) for _ in range(number)}
    if major == _TAG:
        if number in (_AS_BASE64, _SELF_DESCRIBED):
            return _item(stream, as_base64=number == _AS_BASE64)
    elif short in _FLOATS:
        return struct.unpack(_FLOATS[short], extra)[0]
    elif short in _CONSTANTS:
        return _CONSTANTS[short]
    raise ValueError("JSON has no such value")


def _key(stream: BytesIO) -> str:
    if not isinstance(key := _item(stream), str):
        raise ValueError("a key is not text")
    return key


def _take(stream: BytesIO, size: int) -> bytes:
    if len(data := stream.read(min(size, 2**31))) < size:
        raise ValueError("it is cut short")
    return data
