"""Protobuf's wire format, without a schema."""

VARINT, FIXED64, BYTES, FIXED32 = 0, 1, 2, 5

# A varint, the bytes of a length-delimited field, or those of a field of fixed size.
Raw = int | bytes | bytearray
Fields = dict[int, list[Raw]]


def split(message: bytes) -> Fields:
    """The values of each field number. Raises ValueError if the message is damaged."""
    found: Fields = {}
    position, end = 0, len(message)
    while position < end:
        tag, position = _varint(message, position)
        wire_type = tag & 7
        value: Raw
        if wire_type == BYTES:
            size, position = _varint(message, position)
            value, position = message[position : position + size], position + size
        elif wire_type == VARINT:
            value, position = _varint(message, position)
        elif wire_type in (FIXED64, FIXED32):
            size = 8 if wire_type == FIXED64 else 4
            value, position = bytearray(message[position : position + size]), position + size
        else:
            raise ValueError(f"wire type {wire_type}")
        if position > end or tag < 8:
            raise ValueError("a field is cut short, or has no number")
        found.setdefault(tag >> 3, []).append(value)
    return found


def unpacked(values: list[Raw]) -> list[Raw]:
    """A list of numbers may come one by one, or packed into bytes."""
    numbers: list[Raw] = []
    for value in values:
        if not isinstance(value, bytes):
            numbers.append(value)
            continue
        position = 0
        while position < len(value):
            number, position = _varint(value, position)
            numbers.append(number)
    return numbers


def as_bytes(value: Raw) -> bytes:
    if not isinstance(value, bytes):
        raise ValueError("a number in place of bytes")
    return value


def as_int(value: Raw) -> int:
    if not isinstance(value, int):
        raise ValueError("bytes in place of a number")
    return (value + 2**63) % 2**64 - 2**63


def _varint(message: bytes, position: int) -> tuple[int, int]:
    if position < len(message) and (byte := message[position]) < 0x80:
        return byte, position + 1
    value = 0
    for index, byte in enumerate(message[position : position + 10]):
        value |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return value % 2**64, position + index + 1
    raise ValueError("a number is cut short")
