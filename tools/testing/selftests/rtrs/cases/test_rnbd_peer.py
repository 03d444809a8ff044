# SPDX-License-Identifier: GPL-2.0
"""RNBD against a peer that keeps none of its rules: first our server, then our client.

The runner fails any case that draws a report from the kernel.
"""

import re
from errno import (EACCES, EAGAIN, EBUSY, EEXIST, EINPROGRESS, EINVAL, EIO, ENOENT, ENOMEM,
                   ENOTCONN, EOPNOTSUPP, EPERM, EREMCHG)

import rnbd_messages as msg
from block_devices import assert_failed, can_read, keep_open, loop_device, opener_dir
from lab import MAP_DEVICE, NEWEST, SINGLE, Variant, case, null_disk, ram_disk, wait_for
from lab.exports import Export
from rnbd_messages import (DISCARD, ERASE, FLUSH, FUA, OPERATIONS, PREFLUSH, READ, RO, RW, WRITE,
                           ZEROES)
from rnbd_peer import HOLD, ONCE, QUIT, RawClient, RawServer, answer, reason
from variants import PROTOCOL_NAMES, shallow

SERVER = "/sys/class/rnbd-server/ctl"
CHANGES = WRITE, DISCARD, ERASE, ZEROES
SECTORS = 2048
MAX_IO = 124 * 1024
MAX_DISKS = 16384
GIB = 1 << 30
RANGE_LIMITS = "max_discard_sectors", "max_zeroes_sectors", "max_erase_sectors"

DIALECTS = shallow([Variant(name="plain", args={"extended": False}),
                    Variant(name="extended", args={"extended": True})])
PROTOCOLS = shallow(Variant(name=name, client_params={"protocol": name}) for name in PROTOCOL_NAMES)


def raw_client(t):
    return RawClient(t, t.variant.args["extended"])


def raw_server(t):
    return RawServer(t, t.variant.args["extended"])


def loop_disk(t):
    """A disk of SECTORS that holds random bytes, and can discard and write zeroes."""
    t.server.run(f"head -c {SECTORS * 512} /dev/urandom >/run/random.img")
    return loop_device(t, "/run/random.img")


class WatchedDisk:
    """A device that can do everything, and tells what has reached it. It is a disk of the peer."""

    def __init__(self, t, **fields):
        self._server = RawServer(t, extended=True)
        fields = {"features": msg.HAS_FUA | msg.HAS_CACHE, "max_erase_sectors": SECTORS, **fields}
        self._server.answer(self._server.disk(**fields))
        self.dev = self._server.map().dev
        self.requests()

    def requests(self):
        """Those since the last call, but for flushes, which also come unasked."""
        return [io for io in self._server.heard_of(msg.IO) if io.op != FLUSH]


def export(t, name, dev, client, access, **attributes):
    return Export(t.server, name, dev, {client: access}, **attributes).name


def refusal(peer, request):
    """A plain open's errno, or an attach's reason."""
    reply, = peer.send(request)
    return reply.errno or (peer.extended and reason(reply.data))


def sweep(layout, limits={}, skip=()):
    """Each field but the type, at each of its edges."""
    return [(field, value) for field in layout.sizes if field not in ("type", *skip)
            for value in layout.edges(field, limits.get(field))]


@case(SINGLE)
def greeting_fields(t):
    peer = RawClient(t)
    for base, limit in ({}, msg.PLAIN), ({"version": msg.EXTENDED, "tag": msg.TAG}, msg.EXTENDED):
        sent = [{**base, field: value}
                for field, value in sweep(msg.GREETING, {"version": limit, "tag": msg.TAG})]
        for fields, reply in zip(sent, peer.send(*(msg.greeting(**fields) for fields in sent))):
            version = fields.get("version", msg.PLAIN)
            if version >= msg.EXTENDED and fields.get("tag") == msg.TAG:
                wanted = dict(version=msg.EXTENDED, tag=msg.TAG, nonce=fields.get("nonce", 0))
            else:
                wanted = dict(version=min(version, msg.PLAIN))
            assert reply == (0, msg.GREETING_REPLY.pack(**wanted)), (fields, reply)


@case(SINGLE, variants=DIALECTS)
def open_fields(t):
    peer, dev = raw_client(t), ram_disk(t.server, 1)
    layout, reply_layout = ((msg.ATTACH, msg.DESCRIPTION) if peer.extended else
                            (msg.OPEN, msg.OPEN_REPLY))
    # Without RESUME, the proof means nothing.
    limits = {"mode": msg.MIGRATION, "flags": 7, "logical_block_size": 512, "sectors": SECTORS}
    for field, value in sweep(layout, limits, skip=["name"]):
        reply, = peer.send(peer.opening(dev, **{field: value}))
        if field in ("mode", "flags") and value > limits[field]:
            assert reply.errno == EINVAL, (field, value, reply)
        elif field == "flags" and value:
            assert reason(reply.data) == "other_device"
        else:
            assert not reply.errno, (field, value, reply)
            opened = reply_layout.unpack(reply.data)
            assert opened.sectors == SECTORS, (field, value, opened)
            peer.call(msg.close(opened.id))

    peer.expect([(name, peer.opening(name), EINVAL)
                 for name in (b"", dev.rjust(255, "/"), b"\xff" * 255)])
    assert refusal(peer, peer.opening(b"\xff" * 254)) in (ENOENT, "not_found")
    assert peer.open(dev.rjust(254, "/")).sectors == SECTORS


@case(SINGLE)
def proof_fields(t):
    peer, dev = RawClient(t, extended=True), ram_disk(t.server, 1, cache_size=1)
    # What a value other than the server's gives. A device may have grown.
    refusals = dict(logical_block_size="other_block_size", sectors="shrunk", uuid="other_device",
                    token="other_writer", cache_id="lost_writes")
    for field, refused in refusals.items():
        for edge in range(4):
            opened = peer.open(dev)
            proof = {name: getattr(opened, name) for name in refusals}
            right = proof[field]
            value = proof[field] = (0, right, right + 1, msg.ATTACH.ones(field))[edge]
            _, reply = peer.send(msg.close(opened.id), msg.attach(dev, flags=7, **proof))
            holds = value == right or (field == "sectors" and value < right)
            assert reason(reply.data) == ("none" if holds else refused), (field, value, reply)
            if holds:
                peer.call(msg.close(msg.DESCRIPTION.unpack(reply.data).id))


@case(SINGLE)
def close_and_query_fields(t):
    peer, dev = RawClient(t, extended=True), ram_disk(t.server, 1)
    opened = peer.open(dev)
    for id in {*msg.QUERY.edges("id", MAX_DISKS - 1), opened.id + 1} - {opened.id}:
        closed, asked = peer.send(msg.close(id), msg.query(id))
        assert (closed.errno, asked.errno, reason(asked.data)) == (0, 0, "unknown_id"), id
    for pad in msg.QUERY.edges("pad"):
        assert msg.DESCRIPTION.unpack(peer.call(msg.query(opened.id, pad=pad))) == opened
        assert peer.errnos(msg.close(opened.id, pad=pad), msg.io(READ, opened.id)) == [0, ENOTCONN]
        opened = peer.open(dev)


def io_rows(op, id):
    """Each field of one operation at its edges, with the errno that is due."""
    longest = {READ: MAX_IO, WRITE: MAX_IO, FLUSH: 0}.get(op, SECTORS * 512)
    limits = {"id": MAX_DISKS - 1, "sector": SECTORS - 8, "flags": 15, "len": longest,
              "priority": 3 << 13 | 7}
    beyond = [("id", id + 1), ("len", longest + 512), ("len", (1 << 32) - 512), ("sector", SECTORS),
              ("sector", 1 << 55), ("sector", (1 << 64) - 8)]
    for field, value in sweep(msg.IO, limits, skip=["op"]) + beyond:
        errno = 0
        if field == "id" and value != id:
            errno = ENOTCONN
        elif field == "sector" and op != FLUSH and value > limits[field]:
            errno = EIO
        elif field == "flags" and op not in (WRITE, FLUSH) and value & (FUA | PREFLUSH):
            errno = EINVAL
        elif field == "len" and value != longest:
            errno = EIO if op > FLUSH and value >= longest + 512 else EINVAL
        request = msg.io(op, **{"id": id, field: value})
        yield (f"op {op}, {field} {value:#x}",
               request._replace(data_len=min(request.data_len, MAX_IO)), errno)


@case(SINGLE, variants=DIALECTS)
def io_fields(t):
    disk = WatchedDisk(t)
    peer = raw_client(t)
    id = peer.open(disk.dev).id
    rows = [row for op in OPERATIONS for row in io_rows(op, id)]
    rows += [(f"op {op}", msg.io(op, id)._replace(is_read=is_read), EINVAL)
             for op in (ZEROES + 1, 255) for is_read in (False, True)]
    peer.expect([row for row in rows if row[2]])
    assert not disk.requests()
    peer.expect([row for row in rows if not row[2]])
    assert {io.op for io in disk.requests()} == {READ, *CHANGES}


@case(SINGLE)
def the_largest_range_at_the_largest_sector(t):
    sectors, longest = (1 << 54) - 8, (1 << 32) - 512
    disk = WatchedDisk(t, sectors=sectors, **dict.fromkeys(RANGE_LIMITS, longest // 512))
    peer = RawClient(t, extended=True)
    id, start = peer.open(disk.dev).id, sectors - longest // 512
    for op in DISCARD, ERASE, ZEROES:
        assert peer.errnos(msg.io(op, id, sector=start + 1, len=longest),
                           msg.io(op, id, sector=start, len=longest)) == [EIO, 0], op
        seen = disk.requests()
        assert (min(io.sector for io in seen), sum(io.len for io in seen)) == (start, longest), seen


def good_requests(dev, id):
    """One of each kind, with the least length of its message."""
    return [(msg.extended_greeting(), 36), (msg.open_(dev), 264),
            (msg.attach(dev), 48 + len(dev) + 1), (msg.query(id), 8), (msg.close(id + 1), 8),
            *((msg.io(op, id), 26) for op in (READ, WRITE, FLUSH, DISCARD))]


@case(SINGLE)
def type_field(t):
    peer, dev = RawClient(t, extended=True), ram_disk(t.server, 1)
    requests = [request for request, _ in good_requests(dev, peer.open(dev).id)]

    def typed(*types):
        return [request._replace(message=type_.to_bytes(2, "little") + request.message[2:])
                for request in requests for type_ in types]

    peer.expect([(request, request, EINVAL)
                 for request in typed(1, 3, 6, 0xff, 0x102, 0x104, 0x105, 0xffff)])
    peer.send(*typed(0, 2, 4, 5, 0x100, 0x101, 0x103))
    other = ram_disk(t.server, 1)
    peer.call(msg.extended_greeting())
    assert peer.call(msg.io(READ, peer.open(other).id)) == bytes(4096)


@case(SINGLE, variants=DIALECTS)
def read_only(t):
    dev = loop_disk(t)
    peer, content = raw_client(t), t.server.read_bytes(dev)

    def cannot_change(name):
        id = peer.open(name, mode=RO).id
        peer.expect([(op, msg.io(op, id), EACCES) for op in CHANGES])
        assert peer.call(msg.io(READ, id)) == content[:4096]
        peer.call(msg.close(id))
        assert t.server.read_bytes(dev) == content

    cannot_change(dev)
    cannot_change(export(t, "writable", dev, "any", "write"))
    cannot_change(export(t, "readable", dev, "any", "read"))
    for mode in RW, msg.MIGRATION:
        assert refusal(peer, peer.opening("readable", mode=mode)) in (EACCES, "not_writable")

    id = peer.open("writable").id
    assert peer.errnos(msg.io(WRITE, id), msg.io(DISCARD, id, sector=8),
                       msg.io(ZEROES, id, sector=16), msg.close(id)) == [0] * 4
    assert t.server.read_bytes(dev) == b"\xa5" * 4096 + bytes(8192) + content[12288:]


@case(SINGLE, variants=DIALECTS)
def repeated_open(t):
    peer, dev = raw_client(t), ram_disk(t.server, 1)
    id = peer.open(dev, mode=RO).id
    assert peer.open(dev, mode=RO).id == id
    assert refusal(peer, peer.opening(dev, mode=RW)) in (EEXIST, "duplicate")
    assert peer.errnos(msg.io(WRITE, id), msg.io(READ, id)) == [EACCES, 0]
    assert t.server.read(f"{opener_dir(dev, 'raw')}/access_mode") == "ro\n"
    assert peer.errnos(msg.close(id), msg.io(READ, id)) == [0, ENOTCONN]

    id = peer.open(dev).id
    assert peer.open(dev).id == id
    second_writer = f"sessname=other path={t.links[1].path()} device_path={dev}"
    assert t.client.write_errno(MAP_DEVICE, second_writer) == EPERM
    peer.call(msg.close(id))
    t.client.write(MAP_DEVICE, second_writer)


@case(SINGLE, variants=DIALECTS)
def ids_are_not_reused(t):
    peer, old, new = raw_client(t), ram_disk(t.server, 1), ram_disk(t.server, 1)
    ids = []
    for _ in range(3):
        ids.append(peer.open(old).id)
        peer.call(msg.close(ids[-1]))
    ids.append(peer.open(old).id)
    t.server.write(f"{opener_dir(old, 'raw')}/force_close", 1)
    id = peer.open(new).id
    assert len({id, *ids}) == 5, (id, ids)
    for stale in ids:
        assert peer.errnos(msg.io(WRITE, stale), msg.close(stale)) == [ENOTCONN, 0]
    assert peer.call(msg.io(READ, id)) == bytes(4096)


@case(SINGLE, variants=PROTOCOLS)
def lengths_are_checked(t):
    peer, dev = RawClient(t, extended=True), ram_disk(t.server, 1, blocksize=4096)
    id = peer.open(dev).id
    rows = []
    for request, least in good_requests(dev, id):
        message, room = request.message, request.data_len
        rows += [(f"{size} bytes of {message[:20].hex()}",
                  request._replace(message=message[:size]), EINVAL)
                 for size in (0, 1, 2, least - 1)]
        rooms = {0, 1, room - 1} if room else set() if request.is_admin else {512}
        rows += [(f"{size} bytes for {message[:20].hex()}", request._replace(data_len=size), EINVAL)
                 for size in rooms]
    rows += [("a close with data", msg.close(id)._replace(data_len=1), EINVAL),
             ("an endless open", msg.open_(dev.rjust(255, "/")), EINVAL),
             ("an endless attach", msg.attach(dev.rjust(255, "/")), EINVAL)]
    for op in READ, WRITE:
        rows += [(f"op {op}, {size} bytes", msg.io(op, id)._replace(data_len=size), EINVAL)
                 for size in (4097, 8192)]
    for op in READ, WRITE, DISCARD:
        rows += [(f"op {op}, {fields}", msg.io(op, id, **fields), EINVAL)
                 for fields in ({"sector": 1}, {"len": 1}, {"len": 512}, {"len": 4608})]
    peer.expect(rows)
    assert t.server.read_bytes(dev) == bytes(SECTORS * 512)

    # 32-bit x86 sends 28 bytes.
    write = msg.io(WRITE, id)
    peer.expect([(size, write._replace(message=write.message.ljust(size, b"\xff")[:size]), 0)
                 for size in (26, 28, 33, 2048)])


@case(SINGLE, variants=PROTOCOLS)
def direction_is_checked(t):
    dev = loop_disk(t)
    peer, content = RawClient(t), t.server.read_bytes(dev)
    id = peer.open(dev).id
    requests = [*(msg.io(op, id) for op in OPERATIONS), msg.greeting(), msg.open_(dev),
                msg.close(id)]
    peer.expect([(request, request._replace(is_read=not request.is_read), EINVAL)
                 for request in requests])
    assert peer.call(msg.io(READ, id)) == content[:4096]
    peer.call(msg.extended_greeting())
    assert peer.errnos(msg.attach(dev)._replace(is_read=False),
                       msg.query(id)._replace(is_read=False), msg.close(id)) == [EINVAL, EINVAL, 0]
    assert t.server.read_bytes(dev) == content


@case(SINGLE)
def real_time_priority_is_lowered(t):
    real_time, best_effort, idle = 1, 2, 3
    disk = WatchedDisk(t)
    peer = RawClient(t)
    id = peer.open(disk.dev).id
    kept = [best_effort << 13, best_effort << 13 | 7, idle << 13]
    sent = [*kept, real_time << 13, real_time << 13 | 7, 4 << 13, 0xffff]
    assert not any(peer.errnos(*(msg.io(READ, id, priority=priority) for priority in sent)))
    seen = [io.priority for io in disk.requests()]
    assert seen[:3] == kept, seen
    assert [priority >> 13 for priority in seen[3:5]] == [best_effort] * 2, seen
    assert [priority >> 13 in (0, best_effort) for priority in seen[5:]] == [True] * 2, seen


@case(SINGLE)
def a_client_causes_no_warning(t):
    dev = loop_disk(t)
    peer = RawClient(t)
    id = peer.open(dev).id
    rows = [(op, msg.io(READ, id)._replace(message=msg.IO.pack(op=op, id=id, len=4096)), EINVAL)
            for op in (ZEROES + 1, 255)]
    rows += [((op, flag), msg.io(op, id, flags=flag), EINVAL)
             for op in (READ, DISCARD, ERASE, ZEROES) for flag in (FUA, PREFLUSH)]
    mark = t.server.mark()
    peer.expect([*rows, ("a second name", msg.open_(f"/{dev}"), EEXIST)])
    assert peer.errnos(msg.io(READ, id)) == [0]
    assert not [line for line in t.server.dmesg(mark) if "Call Trace" in line]


@case(SINGLE)
def the_log_is_limited_and_escaped(t):
    name, dev = "a\x1b[2J\nforged: line", ram_disk(t.server, 1)
    t.server.run(f"ln -sf {dev} '/run/{name}'")
    peer, mark = RawClient(t), t.server.mark()
    assert peer.errnos(msg.open_(name)) == [ENOENT]
    last = t.server.read(f"{SERVER}/last_refusal")
    assert re.fullmatch(r"not_found raw [ -~]*forged[ -~]*\n", last), last
    id = peer.open(f"/run/{name}").id
    peer.call(msg.close(id))
    # /dev/kmsg itself shows a control character as \xNN, and a backslash as \x5c.
    lines = [line for line in t.server.dmesg(mark) if "forged" in line]
    assert lines and not re.search(r"\\x(1b|0a)", "".join(lines)), lines

    id, mark = peer.open(dev, mode=RO).id, t.server.mark()
    noise = [msg.open_("missing"), msg.greeting(type=6), msg.io(WRITE, id), msg.io(READ, id + 1)]
    assert all(peer.errnos(*noise * 100))
    assert len(lines := t.server.dmesg(mark)) < 50, lines


@case(SINGLE)
def erase_is_offered_only_to_an_extended_client(t):
    disk = WatchedDisk(t)
    peer = RawClient(t)
    opened = peer.open(disk.dev, mode=RO)
    assert opened.max_discard_sectors and not opened.can_erase
    assert peer.errnos(msg.io(ERASE, opened.id), msg.close(opened.id)) == [EACCES, 0]
    assert not disk.requests()

    peer = RawClient(t, extended=True, name="extended")
    opened = peer.open(disk.dev)
    assert opened.max_erase_sectors == SECTORS
    peer.call(msg.io(ERASE, opened.id, sector=16))
    assert [(io.op, io.sector, io.len) for io in disk.requests()] == [(ERASE, 16, 4096)]

    opened = peer.open(ram_disk(t.server, 1))
    assert not opened.max_erase_sectors
    assert peer.errnos(msg.io(ERASE, opened.id)) == [EOPNOTSUPP]


@case(SINGLE)
def a_large_physical_block_is_not_truncated(t):
    disk = WatchedDisk(t, physical_block_size=65536)
    assert RawClient(t).open(disk.dev, mode=RO).physical_block_size == 32768
    peer = RawClient(t, extended=True, name="extended")
    assert peer.open(disk.dev, mode=RO).physical_block_size == 65536


@case(SINGLE, kernels=[NEWEST])
def a_large_logical_block_is_not_truncated(t):
    dev = null_disk(t.server, size=1, blocksize=65536)
    assert RawClient(t).errnos(msg.open_(dev)) == [EOPNOTSUPP]
    disk = t.map(backing=dev)
    assert t.client.read(f"/sys/block/{disk.name}/queue/logical_block_size") == "65536\n"


@case(SINGLE, variants=PROTOCOLS)
def replies_leak_nothing(t):
    peer, dev = RawClient(t), ram_disk(t.server, 1)
    id = peer.open(dev).id
    stale = msg.io(WRITE, id)._replace(fill=0x5a)
    for request, layout in ((msg.greeting(), msg.GREETING_REPLY), (msg.open_(dev), msg.OPEN_REPLY),
                            (msg.extended_greeting(), msg.GREETING_REPLY),
                            (msg.query(id), msg.DESCRIPTION),
                            (msg.attach("missing"), msg.DESCRIPTION)):
        for room in layout.size, 4096:
            *_, reply = peer.send(*[stale] * 4, request._replace(data_len=room))
            fields = vars(layout.unpack(reply.data))
            unused = [fields.get(name) for name in ("pad", "unused", "reserved", "reserved2")]
            assert not reply.errno and not any(unused) and not any(reply.data[layout.size:]), reply
    assert reply.data[:128] == b"\x02\x01\x01\x00".ljust(128, b"\0")

    for request in msg.open_("missing"), msg.io(READ, id, sector=SECTORS):
        *_, reply = peer.send(*[stale] * 4, request)
        assert reply.errno and set(reply.data) <= {0, request.fill}, reply


@case(SINGLE, load=None, variants=[Variant(name="alone", args={}),
                                   Variant(name="search_path", args={"dev_search_path": "/dev"})])
def an_ungranted_export_is_like_a_missing_one(t):
    """Only a client that resumes with the UUID of the export's own device hears more."""
    t.load_server(rnbd=dict(t.variant.args))
    t.load_client()
    dev, here = ram_disk(t.server, 1), t.links[0].client.address()
    hidden = [export(t, "foreign", dev, "somebody", "write"),
              export(t, "elsewhere", dev, "ip:203.0.113.0/24", "write"),
              export(t, "no_access", dev, here, "none"),
              export(t, "paused", dev, "somebody", "write", enable=0),
              export(t, "absent", "/dev/absent", "somebody", "write"),
              export(t, "no_block", "/dev/null", "somebody", "write"),
              export(t, "a..b", dev, "somebody", "write")]
    export(t, "granted", ram_disk(t.server, 1), here, "write")
    for extended in False, True:
        peer = RawClient(t, extended, name=f"raw{extended:d}")
        opened = peer.open("granted", mode=RO)
        forms = [{"mode": mode} for mode in range(4)]
        if extended:
            forms += [dict(flags=msg.RESUME, uuid=uuid, logical_block_size=512)
                      for uuid in (opened.uuid, 1)]
        assert refusal(peer, peer.opening("missing")) in (ENOENT, "not_found")
        for name in hidden:
            replies, missing = (peer.send(*(peer.opening(each, **form) for form in forms))
                                for each in (name, f"{name}_missing"))
            assert replies == missing, name


def queue(t, disk):
    lines = t.client.run(f"cd /sys/block/{disk.name}\ngrep . size alignment_offset queue/*_size "
                         "queue/discard_* queue/write_zeroes_max_bytes").splitlines()
    return {name.removeprefix("queue/"): int(value)
            for name, value in (line.split(":") for line in lines)}


def try_reply(t, server, usable, **fields):
    """Map a disk that is described so. If it is usable, check its limits and use it."""
    server.answer(server.disk(**fields))
    if not usable:
        server.heard()
        errno = t.client.write_errno(MAP_DEVICE, server.options("tried"))
        assert errno == EINVAL, (fields, errno)
        assert not t.client.exists("/sys/class/rnbd-client/ctl/devices/tried@*")
        return
    disk = server.map("tried")
    sent, limits = {**server.layout.defaults, **fields}, queue(t, disk)
    block = limits["logical_block_size"]
    assert block == sent["logical_block_size"], (fields, limits)
    assert 0 <= sent["sectors"] - limits["size"] < block // 512, (fields, limits)
    assert limits["physical_block_size"] in (block, sent["physical_block_size"]), (fields, limits)
    assert limits["physical_block_size"].bit_count() == 1, (fields, limits)
    for name in ("alignment_offset", "minimum_io_size", "discard_granularity", "discard_max_bytes",
                 "write_zeroes_max_bytes"):
        assert 0 <= limits[name] < 1 << 32 and not limits[name] % block, (fields, name, limits)
    if limits["size"]:
        t.client.run(f"dd if=/dev/zero of={disk.dev} bs=4096 count=1 conv=fsync oflag=direct\n"
                     f"blkdiscard -fz -l 65536 {disk.dev}\n" +
                     f"blkdiscard -f -l 65536 {disk.dev}" * bool(limits["discard_max_bytes"]))
    disk.unmap()
    assert [close.id for close in server.heard_of(msg.CLOSE)][-1:] == [sent["id"]], fields


def reply_limits(server):
    """The largest value that the client uses as it is."""
    hints = "alignment_offset io_min io_opt discard_granularity discard_alignment".split()
    return {"sectors": (1 << 54) - 1, "logical_block_size": 4096,
            "physical_block_size": GIB if server.extended else 32768,
            "features": 15 if server.extended else 3,
            **dict.fromkeys(hints, GIB), **dict.fromkeys(RANGE_LIMITS, (1 << 23) - 1)}


def serving(t):
    """A server, and a session with it that stays."""
    server = raw_server(t)
    server.answer(server.disk(id=99))
    server.map("anchor")
    return server


# The fields that can make a reply unusable.
VITAL = "reason", "sectors", "logical_block_size"


@case(SINGLE, variants=DIALECTS)
def replies_are_checked(t):
    """The fields that cannot make a reply unusable go to their edges all at once."""
    server = serving(t)
    layout, limits = server.layout, reply_limits(server)
    others = [field for field in layout.sizes if field not in ("type", *VITAL)]
    for edge in range(4):
        try_reply(t, server, True, **{field: layout.edges(field, limits.get(field))[edge]
                                      for field in others})
    for field in "sectors", "logical_block_size":
        for value in layout.edges(field, limits[field]):
            try_reply(t, server, value == limits[field] or (field, value) == ("sectors", 0),
                      **{field: value})
    # The codec allows the last two, and this kernel does not.
    for size in 256, 511, 1536, 32768, 65536 if server.extended else 8192:
        try_reply(t, server, False, logical_block_size=size)
    for type_ in layout.edges("type", layout.type):
        try_reply(t, server, type_ == layout.type or not server.extended, type=type_)


@case(SINGLE, variants=DIALECTS, soak=True, leaks=True)
def reply_fields_one_by_one(t):
    server = serving(t)
    for field, value in sweep(server.layout, reply_limits(server), skip=VITAL):
        try_reply(t, server, True, **{field: value})


@case(SINGLE, variants=DIALECTS)
def refusals_and_statuses(t):
    server = serving(t)
    for errno in 1, ENOENT, 511:
        server.answer(answer(server.opening, errno=errno))
        assert t.client.write_errno(MAP_DEVICE, server.options()), errno
    if server.extended:
        last = len(msg.REASONS) - 1
        for number in *range(1, last + 2), 0xffff:
            server.answer(server.disk(reason=number))
            errno = t.client.write_errno(MAP_DEVICE, server.options())
            assert errno == EIO if number > last else errno, (number, errno)
    assert len(t.client.glob("/sys/block/rnbd*")) == 1

    server.answer()
    disk = server.map()
    for errno in 1, EAGAIN, ENOMEM, EBUSY, EREMCHG, EOPNOTSUPP, 511:
        server.answer(answer(msg.IO, errno=errno))
        assert not can_read(disk), errno
    server.answer(answer(msg.IO, errno=EINPROGRESS, flags=ONCE))
    assert can_read(disk) == server.extended
    assert can_read(disk)


@case(SINGLE)
def replies_to_a_query(t):
    """A resize asks. Only the size may change, and only with a reply that is all in order."""
    server = RawServer(t, extended=True)
    disk, limits = server.map(), reply_limits(server)

    def ask(**fields):
        server.answer(answer(msg.QUERY, msg.DESCRIPTION.pack(**fields)))
        disk.write("rnbd/resize", 0)
        assert server.heard_of(msg.QUERY), fields
        return disk.read("rnbd/cause")

    def others():
        return {**queue(t, disk), "size": None}

    before = others()
    for field, value in sweep(msg.DESCRIPTION, limits, skip=["id", *VITAL]):
        assert ask(**{field: value}) == "none", (field, value)
    assert [ask(sectors=sectors) for sectors in (0, limits["sectors"])] == ["none"] * 2
    assert others() == before

    refused = [({"id": id}, "closed_by_server") for id in msg.DESCRIPTION.edges("id")]
    refused += [({field: value}, "bad_reply") for field, value in (
        ("type", 0), ("type", 0x103), ("type", 0xffff), ("sectors", 1 << 54),
        ("sectors", (1 << 64) - 1), ("logical_block_size", 0), ("logical_block_size", 65537),
        ("logical_block_size", (1 << 32) - 1))]
    holder = keep_open(t.client, disk.dev)
    for fields, cause in refused:
        assert ask(**fields) == cause, fields
        server.answer()
        assert not disk.write("rnbd/accept", 1)
    holder.end()


@case(SINGLE)
def the_client_checks_a_reopen_too(t):
    """The server lets a holding disk go on, with a device that is not the one that it had."""
    server = RawServer(t, extended=True)
    disk = server.map()
    keep_open(t.client, disk.dev)
    for fields, cause in (({"uuid": 2}, "other_device"), ({"sectors": SECTORS - 1}, "shrunk"),
                          ({"logical_block_size": 4096}, "other_block_size"),
                          ({"logical_block_size": 0}, "bad_reply")):
        server.answer(answer(msg.IO, errno=ENOTCONN), server.disk(ONCE, **fields),
                      answer(msg.QUERY, msg.DESCRIPTION.pack(reason=msg.REASONS.index("paused"))))
        assert not can_read(disk)
        assert_failed(disk, cause)
        server.answer()
        assert not disk.write("rnbd/accept", 1)
        assert can_read(disk)


@case(SINGLE)
def greeting_reply_fields(t):
    """Only the right type, version, tag and nonce make the client send an attach."""
    server = RawServer(t, extended=True)
    right = {"type": 1, "version": msg.EXTENDED, "tag": msg.TAG, "nonce": 0}
    tries = [{field: value} for field in right
             for value in msg.GREETING_REPLY.edges(field, right[field]) if value != right[field]]
    tries += [{field: msg.GREETING_REPLY.edges(field)[edge]
               for field in ("pad", "reserved", "reserved2")} for edge in range(4)]
    nonces = set()
    for fields in tries:
        server.answer(server.greeting(**fields), answer(msg.OPEN, errno=ENOENT),
                      server.disk(reason=msg.REASONS.index("not_found")))
        assert t.client.write_errno(MAP_DEVICE, server.options()) == ENOENT, fields
        greeting, opening = server.heard()
        assert opening.type == (msg.ATTACH if "pad" in fields else msg.OPEN).type, fields
        nonces.add(msg.GREETING.unpack(greeting.message).nonce)
    assert len(nonces) == len(tries)


@case(SINGLE, variants=DIALECTS)
def erase_is_sent_without_data(t):
    server = raw_server(t)
    offer = {"max_erase_sectors": 1024} if server.extended else {"can_erase": 1}
    server.answer(server.disk(**offer))
    t.client.run(f"blkdiscard -fs -o 8192 -l 4096 {server.map().dev}")
    sent = [(msg.IO.unpack(heard.message), heard.data_len) for heard in server.heard()
            if heard.type == msg.IO.type]
    assert [(io.op, io.sector, io.len, data_len) for io, data_len in sent
            if io.op in CHANGES] == [(ERASE, 16, 4096, 0)], sent


@case(SINGLE, variants=DIALECTS)
def requests_leak_nothing(t):
    server = raw_server(t)
    server.answer(server.disk(features=msg.HAS_FUA | msg.HAS_CACHE))
    for name in "n" * 254, "short":
        disk = server.map(name, session="c")
        t.client.run(f"dd if=/dev/zero of={disk.dev} bs=4096 count=1 conv=fsync\n"
                     f"blkdiscard -f -l 4096 {disk.dev}\nblkdiscard -fz -l 4096 {disk.dev}")
    disk.unmap()
    layouts = {layout.type: layout
               for layout in (msg.GREETING, server.opening, msg.IO, msg.CLOSE, msg.QUERY)}
    heard = server.heard()
    assert {each.type for each in heard} >= layouts.keys() - {msg.QUERY.type}
    for type_, message, _ in heard:
        if type_ == server.opening.type:
            request = msg.attach if server.extended else msg.open_
            assert message in (request("n" * 254).message, request("short").message), message
        else:
            fields = vars(layouts[type_].unpack(message))
            assert len(message) == layouts[type_].size, message
            assert not any(fields.get(name) for name in ("pad", "reserved", "reserved2")), fields


def settle(t, mapping):
    """After a map that was disturbed: it has made a whole disk or nothing, and it can be undone."""
    try:
        mapping.result()
    except OSError:
        assert not t.client.exists("/sys/block/rnbd*")
    else:
        state, = t.client.glob("/sys/block/rnbd*/rnbd/state")
        t.client.wait_for(state, "closed")
        t.client.write(state.replace("state", "unmap_device"), "force")
    wait_for(lambda: not t.client.exists("/sys/class/rtrs-client/canned"), "the session to end")


@case(SINGLE, variants=DIALECTS)
def a_disconnect_during_a_map(t):
    """At each step: while the answer is awaited, and straight after it."""
    server = raw_server(t)
    t.client.write("/sys/module/rnbd_client/parameters/hold_timeout_ms", 500)
    path = f"/sys/class/rtrs-client/canned/paths/{t.links[0].path()}"
    steps = {msg.GREETING: server.greeting, server.opening: server.disk,
             msg.IO: lambda flags: answer(msg.IO, flags=flags)}
    for layout, step in steps.items():
        server.answer(step(HOLD))
        server.heard()
        mapping = t.client.start_write(MAP_DEVICE, server.options())
        server.wait_to_hear(layout)
        disconnect = t.client.start_write(f"{path}/disconnect", 1)
        wait_for(lambda: disconnect.done() or mapping.done(), "the disconnect")
        server.answer()
        settle(t, mapping)

        server.answer(step(ONCE | QUIT))
        settle(t, t.client.start_write(MAP_DEVICE, server.options()))
        server.listen()
    assert t.client.read_bytes(server.map().dev) == bytes(SECTORS * 512)
