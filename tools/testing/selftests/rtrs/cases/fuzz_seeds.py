# SPDX-License-Identifier: GPL-2.0
"""Good inputs for the fuzzers to start from, by the letter of their subject in fuzz/.

The messages are laid out from the protocol pages, and not by the codecs.
"""

from struct import pack

import rnbd_messages as rnbd

MAGIC, VERSION, TAG = 0x1bbd, 0x0200, 0x9e52
CHUNK = 8192


def connect(*extension):
    return pack("<2x5H16s16sBHBQ", MAGIC, VERSION, 1, 3, 1, b"path", b"session", 1, *extension)


def response(errno, depth, tag, protocol=0, reason=0):
    return pack("<HHhHIIIHBB32x", MAGIC, VERSION, errno, depth, 4096, 4096, 2, tag, protocol,
                reason)


def descriptors(depth, *lengths):
    return pack("<BIHH4x", depth, CHUNK, 1, len(lengths)) + b"".join(
        pack("<QII", 1 << 32, 7, chunks * CHUNK) for chunks in lengths)


def chunk(header):
    return pack("<I32s32s", 32, b"data and message", header)


def native(kind, records, data=b"", flags=0):
    return pack("<BBHI", kind, flags, len(records), 6) + records + data


def request(flags, length, usr=b"message!"):
    return pack("<HHIIIQIH2x", 5, flags, 1, 0, length, 1 << 32, 7, len(usr)) + usr


def reply(errno, length):
    return pack("<HHIII", 5, errno, 1, 0, length)


WIRE = {
    "c": [connect(0, 0, 0), connect(TAG, 3, 9)],
    "a": [response(0, 512, 0), response(0, 512, TAG, 1) + pack("64s", b"host")],
    "j": [response(-17, 0, TAG, reason=24)],
    "i": [pack("<H255s15x", 0, b"name"), pack("<H255s15x64s", 0, b"n" * 254, b"h" * 64)],
    "d": [descriptors(1, 1), descriptors(6, 4, 2)],
    "q": [chunk(pack("<HH", 2, 8)), chunk(pack("<4H", 3, 32, 0, 0)),
          chunk(pack("<4HQII", 3, 8, 1, 1, 1 << 32, 7, 24))],
    "k": [pack("<H", 512) + pack(">I", 1 << 28 | 5) + pack("<HHI", 4, 5, 7)],
    "H": [native(1, pack("<Q16s64s255sx", 0, b"client", b"host", b"name"))],
    "W": [native(2, pack("<QQB7x", 0, 9, 0))],
    "N": [native(0, pack("<IB3x", 10000, 1), flags=0x10)],
    "Q": [native(3, request(1, 4) + request(2, 8192) + request(5, 65536), b"data"),
          native(3, request(1, 16384, bytes(4096)), bytes(16384))],
    "R": [native(4, reply(0, 4) + reply(511, 0), b"data")],
}


def delivered(request):
    return pack("<?I", request.is_read, request.data_len) + request.message


RNBD = {
    "i": [delivered(rnbd.io(op, 1, flags=flags)) for op in rnbd.OPERATIONS
          for flags in (0, rnbd.SYNC)] + [delivered(rnbd.io(rnbd.WRITE, 1, flags=rnbd.FUA))],
    "c": [delivered(request) for request in (
        rnbd.greeting(), rnbd.extended_greeting(), rnbd.open_("name"), rnbd.open_("n" * 254),
        rnbd.attach("name"), rnbd.attach("n" * 254, flags=7), rnbd.close(1), rnbd.query(1),
        rnbd.list_(""), rnbd.list_("n" * 254))],
    "g": [rnbd.GREETING_REPLY.pack(version=rnbd.EXTENDED, tag=rnbd.TAG, nonce=9)],
    "o": [rnbd.OPEN_REPLY.pack(), rnbd.OPEN_REPLY.pack(logical_block_size=32768, can_erase=1)],
    "d": [rnbd.DESCRIPTION.pack(), rnbd.DESCRIPTION.pack(logical_block_size=65536, io_opt=1 << 30)],
    "l": [rnbd.listing(["a", "b" * 254], ["192.0.2.1"]), rnbd.listing("abcdefghij", flags=1)],
    "p": [b"b", b"the quick brown fox jumps over the lazy dog"],
}

TEXT = {letter: [text.encode() for text in texts] for letter, texts in {
    "a": ["ip:192.0.2.1", "ip:192.0.2.2,ip:192.0.2.1\n", "ip:2001:db8::2@ip:::ffff:192.0.2.1",
          "ip:fe80::1%eth0", "ip:fe80::1%7", "gid:fe80:0000:0000:0000:0002:c903:0010:ca01"],
    "n": ["0", "-1\n", " +2147483647"],
    "w": ["native", " NATIVE\r\n"],
    "r": ["short", "\x1b[2J\n" + "long" * 22],
    "s": ["name", 'a "b"\\\né', "n" * 254],
    "d": ["err,cm", "0x8|rcv_ext 1\n", "all", "4294967295"],
    "l": ["none", "any identity=*", "ip:192.0.2.0/24 name=db-[0-9] identity=d?;\ngid:fe80::/64"],
    "p": ["none\n", "any", "ip:192.0.2.0/24 ip:2001:db8::1;gid:fe80::/64\n", "ip:10.0.0.1 " * 32],
    "K": ["none\n", "db:backup name=*-1; db:2026"],
    "k": ["db:2026", "i" * 31 + ":" + "l" * 31],
}.items()}
