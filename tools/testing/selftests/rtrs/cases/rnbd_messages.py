# SPDX-License-Identifier: GPL-2.0
"""RNBD's messages, laid out from protocol-rnbd.rst and not by the codec."""

from collections import namedtuple
from ipaddress import ip_address
from types import SimpleNamespace

PLAIN, EXTENDED, TAG = 2, 128, int.from_bytes(b"RNBD+ext", "little")
RO, RW, MIGRATION = range(3)
OPERATIONS = READ, WRITE, FLUSH, DISCARD, ERASE, ZEROES = range(6)
SYNC, FUA, PREFLUSH, NOUNMAP = 1, 2, 4, 8
RESUME, FLUSHES, UNFLUSHED = 1, 2, 4
HAS_FUA, HAS_CACHE, ROTATES, HAS_LASTING_UUID = 1, 2, 4, 8
MORE_EXPORTS, SEARCHES = 1, 2
MAY_READ, MAY_WRITE, MAY_SHARE = 1, 2, 3

REASONS = """none not_found foreign_name not_block bad_name bad_request not_writable read_only
    claimed has_writer busy duplicate open_failed unsupported too_many no_memory ledger unknown_id
    out_of_range misaligned paused revoked removed closed_by_server other_device shrunk
    other_block_size other_writer no_record lost_writes""".split()


class Layout:
    """A message: its type, then "name:bytes" for each other field. Every field is a number."""

    def __init__(self, type_, fields, **defaults):
        self.type, self.defaults = type_, {"type": type_, **defaults}
        self.sizes = {name: int(size) for name, size in
                      (field.split(":") for field in f"type:2 {fields}".split())}
        self.size = sum(self.sizes.values())

    def ones(self, field):
        return (1 << 8 * self.sizes[field]) - 1

    def edges(self, field, limit=None):
        """0, the limit, one more and all ones. Without a limit, that of a signed number."""
        ones = self.ones(field)
        limit = ones >> 1 if limit is None else limit
        return sorted({0, limit, min(limit + 1, ones), ones})

    def pack(self, **values):
        assert values.keys() <= self.sizes.keys(), values
        values = {**self.defaults, **values}
        return b"".join(values.get(name, 0).to_bytes(size, "little")
                        for name, size in self.sizes.items())

    def unpack(self, message):
        assert len(message) >= self.size, message
        values = {}
        for name, size in self.sizes.items():
            values[name], message = int.from_bytes(message[:size], "little"), message[size:]
        return SimpleNamespace(**values)


_GREETING = "pad:2 version:1 reserved:3 tag:8 nonce:8 reserved2:12"
_DISK = dict(id=7, sectors=2048, logical_block_size=512, physical_block_size=512,
             max_discard_sectors=1024, discard_granularity=512, max_zeroes_sectors=1024)

GREETING = Layout(0, _GREETING, version=PLAIN)
GREETING_REPLY = Layout(1, _GREETING, version=PLAIN)
OPEN = Layout(2, "pad:2 mode:1 reserved:1 name:255 reserved2:3", mode=RW)
OPEN_REPLY = Layout(3, """pad:2 id:4 sectors:8 max_sectors:4 max_zeroes_sectors:4
    max_discard_sectors:4 discard_granularity:4 discard_alignment:4 physical_block_size:2
    logical_block_size:2 max_segments:2 can_erase:2 unused:1 features:1 reserved:10""", **_DISK)
IO = Layout(4, "pad:2 id:4 sector:8 op:1 flags:3 len:4 priority:2 reserved:6")
CLOSE = Layout(5, "pad:2 id:4")
ATTACH = Layout(0x100, """mode:1 flags:1 logical_block_size:4 sectors:8 uuid:16 token:8 cache_id:8
    name:255""", mode=RW)
QUERY = Layout(0x101, "pad:2 id:4")
DESCRIPTION = Layout(0x102, """reason:2 id:4 sectors:8 uuid:16 token:8 cache_id:8 features:4
    logical_block_size:4 physical_block_size:4 alignment_offset:4 io_min:4 io_opt:4
    max_discard_sectors:4 discard_granularity:4 discard_alignment:4 max_zeroes_sectors:4
    max_erase_sectors:4 reserved:36""", uuid=1, token=1, cache_id=1, **_DISK)
LIST = Layout(0x103, "pad:2 after:255 reserved:1")
LISTING = Layout(0x104, """flags:1 nr_addresses:1 nr_exports:1 reserved:11 addresses:1280
    exports:2560""")

# Every byte of the data is `fill` when the request leaves.
Request = namedtuple("Request", "message is_read data_len is_admin fill", defaults=(True, 0xa5))


def _number(name):
    if isinstance(name, str):
        name = name.encode()
    return int.from_bytes(name, "little") if isinstance(name, bytes) else name


def greeting(**fields):
    return Request(GREETING.pack(**fields), True, GREETING_REPLY.size)


def extended_greeting(**fields):
    return greeting(**{"version": EXTENDED, "tag": TAG, "nonce": 9, **fields})


def open_(name, **fields):
    return Request(OPEN.pack(name=_number(name), **fields), True, OPEN_REPLY.size)


def attach(name, **fields):
    """It ends with the name's terminator, if that fits."""
    name = _number(name)
    size = ATTACH.size - ATTACH.sizes["name"] + (name.bit_length() + 7) // 8 + 1
    return Request(ATTACH.pack(name=name, **fields)[:size], True, DESCRIPTION.size)


def close(id, **fields):
    return Request(CLOSE.pack(id=id, **fields), False, 0)


def query(id, **fields):
    return Request(QUERY.pack(id=id, **fields), True, DESCRIPTION.size)


def list_(after, **fields):
    return Request(LIST.pack(after=_number(after), **fields), True, LISTING.size)


def listing(names, addresses=(), access=MAY_WRITE, **fields):
    """Each address has a port of its own."""
    exports = b"".join(bytes([access]) + _number(name).to_bytes(255, "little") for name in names)
    ends = b"".join(ip_address(text if ":" in text else f"::ffff:{text}").packed
                    + port.to_bytes(4, "little") for port, text in enumerate(addresses))
    return LISTING.pack(**{"nr_exports": len(names), "nr_addresses": len(addresses),
                           "exports": _number(exports), "addresses": _number(ends), **fields})


def io(op, id, **fields):
    """By default, of the first 4 KiB."""
    fields = {"len": 0 if op == FLUSH else 4096, **fields}
    return Request(IO.pack(op=op, id=id, **fields), op in (READ, FLUSH),
                   fields["len"] if op in (READ, WRITE) else 0, is_admin=False)
