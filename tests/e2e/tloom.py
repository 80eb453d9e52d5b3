"""A second reader of .tloom files, which follows docs/format.md and shares no code with the first."""

import collections
import ctypes
import itertools
import struct

DEFINITIONS, NAMES, EVENTS, CHECKPOINT, SUMMARY, INDEX, END = range(1, 8)
Block = collections.namedtuple("Block", "offset kind segment type count start end payload")
MASK = 2**64 - 1

zstd = ctypes.CDLL("libzstd.so.1")
zstd.ZSTD_getFrameContentSize.restype = ctypes.c_uint64
xxhash = ctypes.CDLL("libxxhash.so.0")
xxhash.XXH3_64bits.restype = ctypes.c_uint64


def decompress(frame):
    size = zstd.ZSTD_getFrameContentSize(frame, ctypes.c_size_t(len(frame)))
    out = ctypes.create_string_buffer(size)
    assert zstd.ZSTD_decompress(out, ctypes.c_size_t(size), frame, ctypes.c_size_t(len(frame))) == size
    return out.raw


def checksum(data):
    return xxhash.XXH3_64bits(data, ctypes.c_size_t(len(data))) & 0xFFFFFFFF


def unzigzag(value):
    return (value >> 1) ^ -(value & 1)


class Bytes:
    def __init__(self, data):
        self.data, self.at = data, 0

    def __bool__(self):
        return self.at < len(self.data)

    def take(self, size=None):
        taken = self.data[self.at : None if size is None else self.at + size]
        self.at += len(taken)
        return taken

    def varint(self):
        byte = self.take(1)[0]
        return byte if byte < 128 else byte - 128 + (self.varint() << 7)

    def string(self):
        return self.take(self.varint())

    def text(self):
        return self.string().decode(errors="replace")

    def list(self, item):
        return [item() for _ in range(self.varint())]

    def attributes(self):
        return dict(self.list(lambda: (self.text(), self.text())))


def blocks_of(data):
    assert data[:16] == b"\x89TLOOM\r\n" + struct.pack("<II", 1, 0xFFFFFFFE)
    blocks, at = [], 16
    while at < len(data):
        magic, kind, flags, segment, size, type_id, count, start, end, of_payload, of_header = (
            struct.unpack_from("<4sHHIIIIqqII", data, at)
        )
        payload = data[at + 48 : at + 48 + size]
        assert (magic, of_payload, of_header) == (b"\xb7TLK", checksum(payload), checksum(data[at : at + 44]))
        blocks.append(
            Block(
                at, kind, segment, type_id, count, start, end, decompress(payload) if flags & 1 else payload
            )
        )
        at += 48 + size
    return blocks


def decode_bins(data, count):
    slots, after = [], 0
    for _ in range(data.varint()):
        start, bits, frequency = after + data.varint(), data.varint(), data.varint()
        slots += [(start, bits, frequency, place) for place in range(frequency)]
        after = start + (1 << bits)
    stream = Bytes(data.string())
    offsets, position = data.take(), 0
    states = list(struct.unpack("<4I", stream.take(16)))
    for i in range(count):
        start, bits, frequency, place = slots[states[i % 4] % 4096]
        states[i % 4] = frequency * (states[i % 4] >> 12) + place
        if states[i % 4] < 65536:
            states[i % 4] = states[i % 4] << 16 | int.from_bytes(stream.take(2), "little")
        window = int.from_bytes(offsets[position // 8 : position // 8 + 9], "little")
        yield start + (window >> position % 8) % (1 << bits)
        position += bits


def decode_column(data, count):
    encoding = data.take(1)[0]
    if encoding == 0:
        return [data.varint() if data else 0] * count
    if encoding & 15 == 1:
        values = [data.varint() for _ in range(count)]
    elif encoding & 15 == 2:
        planes = decompress(data.take())
        values = [int.from_bytes(planes[i::count], "little") for i in range(count)]
    else:
        values = list(decode_bins(data, count))
    return (
        [total & MASK for total in itertools.accumulate(map(unzigzag, values))] if encoding & 16 else values
    )


def read_definitions(records, types, tracks):
    while records:
        tag, body = records.varint(), Bytes(records.string())
        if tag == 2:
            key, source, name, _shape = body.varint(), body.text(), body.text(), body.take(1)
            types[key] = {"source": source, "name": name, "roles": body.list(body.text), "columns": []}
            for _ in range(body.varint()):
                types[key]["columns"].append((body.text(), body.take(1)[0]))
                body.text()
                body.list(lambda body=body: (body.text(), body.take(2)))
        elif tag == 3:
            key, kind, name, _others = (
                body.varint(),
                body.text(),
                body.text(),
                [body.varint() for _ in range(3)],
            )
            tracks[key] = {"kind": kind, "name": name, **body.attributes()}


def read_events(block, declared, tracks, strings):
    data = Bytes(block.payload)
    base = unzigzag(data.varint())
    stretches = data.list(lambda: (data.varint(), data.varint()))
    rows = zip(
        *[decode_column(Bytes(data.string()), block.count) for _ in range(5 + len(declared["columns"]))]
    )
    track = 0
    for step, count in stretches:
        track, end = track + step, base
        for anchor, distance, duration, name, flags, *values in itertools.islice(rows, count):
            end += [distance + duration, distance, -distance][anchor]
            event = {
                "track": tracks[track],
                "type": declared,
                "start": end - duration,
                "end": end,
                "name": strings[name],
                "flags": flags,
            }
            for (column, kind), value in zip(declared["columns"], values):
                event[column] = unzigzag(value) if kind == 1 else strings[value] if kind == 3 else value
            yield event


def events_of(data):
    """Each segment is decoded with nothing from the others."""
    for _, blocks in itertools.groupby(blocks_of(data), lambda block: block.segment):
        types, tracks, strings = {}, {}, [""]
        for block in blocks:
            payload = Bytes(block.payload)
            if block.kind == DEFINITIONS:
                read_definitions(payload, types, tracks)
            elif block.kind == NAMES:
                assert payload.varint() == len(strings)
                added = Bytes(payload.string())
                while added:
                    strings.append(added.text())
            elif block.kind == EVENTS:
                yield from read_events(block, types[block.type], tracks, strings)
