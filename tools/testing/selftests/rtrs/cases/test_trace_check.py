# SPDX-License-Identifier: GPL-2.0
"""rtrs-trace-check, on traces that are written here."""

import fcntl
import signal
import subprocess
import termios
from pathlib import Path

from lab import HOST, ROOT, case, wait_for

CHECKER = ROOT / "tools/rtrs/rtrs-trace-check"
CLEAN, FAULTS, UNREADABLE, INCONCLUSIVE = range(4)

PATH_A = "<ip:192.0.2.2,ip:192.0.2.1,0>"
PATH_B = "<ip:2001:db8:2::2,ip:2001:db8:2::1,0>"

FTRACE = "             fio-312     [001] ..s1.    52.104233: {}: {}\n"
TRACE_CMD = "             fio-312   [001]    52.104233: {}:       {}\n"


def event(name, fields, req, side="client", sess=1, ends=PATH_A):
    return f"rtrs_{name}", f"{side} sess=my\\x20disk sess.id={sess} {ends} req={req} {fields}"


def region(name, req, key, **who):
    return event(f"mr_{name}", f"mr.id=7 nents=2 8192@0x00000000fee01000:0x{key:08x} (FROM_DEVICE)",
                 req, **who)


def read(seq=1, invalidation="reminv", **who):
    """The events of a read, by name and in their order."""
    req, key = f"3:{seq}", 0x700 + seq
    return {
        "submit": event("req_submit", "read len=8192 usr_len=32", req, **who),
        "map": region("map", req, key, **who),
        "fastreg": region("fastreg", req, key, **who),
        "post": event("post_send", "cq.id=2 cid=9 (1 SGEs) wrs=2 signalled=0", req, **who),
        "inv": region(invalidation, req, key, **who),
        "unmap": region("unmap", req, key, **who),
        "confirm": event("req_confirm", "status=0", req, **who),
    }


def pick(events, names):
    return [events[name] for name in names.split()]


def whole(*args, **kwargs):
    return list(read(*args, **kwargs).values())


def served(seq):
    return [event("srv_request", "read len=8192 usr_len=32", f"3:{seq}", side="server"),
            event("srv_answer", "status=0", f"3:{seq}", side="server")]


def chunk(names_and_keys):
    return [region(name, "3:0", key, side="server") for name, key in names_and_keys]


def text(events, layout=FTRACE):
    return "".join(layout.format(*one) for one in events)


def expect(t, trace, status, *phrases):
    done = t.run(CHECKER, stdin=trace if isinstance(trace, str) else text(trace), check=False)
    assert (done.returncode, done.stderr) == (status, ""), done
    assert (": fault: " in done.stdout) == (status == FAULTS), done.stdout
    for phrase in phrases:
        assert phrase in done.stdout, f"no {phrase!r} in:\n{done.stdout}"
    return done.stdout


RESEND = event("req_failover", "attempt=1 resent", "3:1", ends=PATH_B)
GOOD = whole(1) + served(1) + whole(2, "localinv")
BAD = pick(read(), "submit map fastreg unmap confirm")


@case(HOST)
def reads_each_format(t):
    header = "# tracer: nop\n#\n# entries-in-buffer/entries-written: 16/16   #P:2\n"
    foreign = FTRACE.format("sched_wakeup", "comm=rtrs_mr_unmap: pid=9")
    for form in (lambda events: header + foreign + text(events),
                 lambda events: "cpus=2\n" + text(events, TRACE_CMD),
                 lambda events: text(events).replace("\n", "\r\n"),
                 lambda events: text(events).replace("fio", "mý 1: rtrs_x: y"),
                 lambda events: text(events).replace("52.104233", "81234"),
                 lambda events: text(events).rstrip()):
        expect(t, form(GOOD), CLEAN, "paired 2 regions and 3 requests")
        expect(t, form(BAD), FAULTS)


@case(HOST)
def keeps_sessions_paths_and_sides_apart(t):
    together = zip(whole(), whole(sess=2))
    expect(t, [one for pair in together for one in pair], CLEAN, "2 regions and 2 requests")
    expect(t, [region(name, "3:1", 1, side=side, ends=ends) for name in ("fastreg", "dereg")
               for side in ("client", "server") for ends in (PATH_A, PATH_B)], CLEAN, "4 regions")


@case(HOST)
def follows_a_failover(t):
    first, again = read(1, "dereg"), pick(read(ends=PATH_B), "map fastreg inv unmap confirm")
    start, end = pick(first, "submit map fastreg"), pick(first, "inv unmap")
    expect(t, start + end + [RESEND] + again, CLEAN, "2 regions and 1 requests")
    expect(t, start + [RESEND] + end + again, FAULTS, "request resent with no invalidation")


@case(HOST)
def lets_a_chunk_stay_registered(t):
    life = [("map", 1), ("fastreg", 1), ("localinv", 1), ("fastreg", 2)]
    expect(t, chunk(life), CLEAN, "paired 1 regions")
    expect(t, chunk(life + [("dereg", 2), ("unmap", 2)]), CLEAN, "paired 2 regions")
    expect(t, chunk(life + [("unmap", 2)]), FAULTS, "unmapped with no invalidation")
    expect(t, chunk(life + [("fastreg", 3)]), FAULTS, "registered again with no invalidation")


@case(HOST)
def finds_a_missing_invalidation(t):
    expect(t, BAD, FAULTS, "<stdin>:4: fault: client sess=my\\x20disk", "req=3:1 mr.id=7",
           "unmapped with no invalidation since its registration on line 3", "faults: 1")
    expect(t, pick(read(), "submit map fastreg confirm"), FAULTS, "request confirmed with no")
    expect(t, pick(read(), "map fastreg") + pick(read(2), "map"), FAULTS, "mapped again with no")


@case(HOST)
def finds_a_surplus_invalidation(t):
    expect(t, pick(read(), "map fastreg inv inv unmap"), FAULTS, "already invalidated on line 3")
    expect(t, pick(read(), "map fastreg inv") + pick(read(1, "dereg"), "inv"), FAULTS, "already")
    expect(t, pick(read(), "map inv unmap"), FAULTS, "not registered since it was mapped")


@case(HOST)
def finds_a_late_invalidation(t):
    expect(t, pick(read(), "submit map fastreg unmap inv confirm"), FAULTS, "too late")
    expect(t, pick(read(), "submit map fastreg confirm inv unmap"), FAULTS, "too late")
    expect(t, chunk([("fastreg", 1), ("fastreg", 2), ("localinv", 1)]), FAULTS, "stale key")


@case(HOST)
def finds_a_request_without_one_completion(t):
    for request in served, lambda seq: pick(read(seq), "submit confirm"):
        begin, complete = request(1)
        expect(t, [begin] + request(2), FAULTS, "req=3:1: tag used again with no completion")
        expect(t, [begin, complete, complete], FAULTS, "already completed on line 2")
        expect(t, request(2) + [complete], FAULTS, "completed, but not in flight")


@case(HOST)
def accuses_no_one_after_a_loss(t):
    for sign in ("CPU:1 [LOST 52 EVENTS]", "CPU:0 [LOST EVENTS]", "CPU:1 [52 EVENTS DROPPED]",
                 "CPU:1 [EVENTS DROPPED]", "##### CPU 1 buffer started ####",
                 "# entries-in-buffer/entries-written: 5/900   #P:2"):
        expect(t, f"{sign}\n{text(BAD)}", INCONCLUSIVE, "lost events: line 1")
        expect(t, f"{text(BAD)}{sign}\n", INCONCLUSIVE, "lost events: line 6")
    damaged = text([("rtrs_mr_reminv", "[FAILED TO PARSE]")] + BAD)
    expect(t, damaged, INCONCLUSIVE, "is damaged")


@case(HOST)
def accuses_no_one_if_it_began_midway(t):
    for start in range(1, len(read())):
        expect(t, whole(sess=2)[start:] + BAD, INCONCLUSIVE, "began midway")


@case(HOST)
def accuses_no_one_if_completions_are_not_traced(t):
    expect(t, [read(seq)["submit"] for seq in (1, 2)], INCONCLUSIVE, "no rtrs_req_confirm")


@case(HOST)
def an_early_end_is_no_fault_and_hides_none(t):
    for end in range(1, len(read())):
        expect(t, GOOD + whole(3)[:end], INCONCLUSIVE, ":17: in flight at the end", "req=3:3")
    expect(t, text(GOOD + whole(3)[:3])[:-30], INCONCLUSIVE, "ends midway")
    expect(t, BAD + whole(2)[:3], FAULTS, "faults: 1")


@case(HOST)
def nothing_to_check_is_not_clean(t):
    debug_log = text(GOOD, "[   52.104233] rtrs: some_function:120: {}: {}\n")
    for trace in "", "# tracer: nop\n", debug_log:
        expect(t, trace, INCONCLUSIVE, "nothing to check")


@case(HOST)
def judges_each_file_by_itself(t):
    for name, content in {"good": text(GOOD), "bad": text(BAD), "empty": "",
                          "trace.dat": "\x17\x08Dtracing6\0"}.items():
        (t.tmp / name).write_text(content)
    for args, status, phrase in (("good -", CLEAN, "<stdin>: clean"),
                                 ("empty good", INCONCLUSIVE, "good: clean"),
                                 ("bad empty", FAULTS, "bad:4: fault"),
                                 ("absent bad", UNREADABLE, "absent: No such file"),
                                 ("trace.dat", UNREADABLE, "trace-cmd report"),
                                 ("--nonesuch", UNREADABLE, "usage:")):
        done = t.run(CHECKER, *args.split(), stdin=text(GOOD), check=False)
        assert done.returncode == status and phrase in done.stdout + done.stderr, done


def start_on_a_pipe():
    return subprocess.Popen([CHECKER], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                            stderr=subprocess.STDOUT, text=True)


def feed(checker, events):
    """Returns the checker's /proc status once it has taken all of these, and waits for more."""
    status = Path(f"/proc/{checker.pid}/status")
    checker.stdin.write(text(events))
    checker.stdin.flush()
    wait_for(lambda: not any(fcntl.ioctl(checker.stdin, termios.FIONREAD, bytes(4)))
             and "(sleeping)" in status.read_text(), "the checker to read its input")
    return dict(line.split(":", 1) for line in status.read_text().splitlines())


@case(HOST)
def gives_its_verdict_at_an_interrupt(t):
    for number, events, status in (signal.SIGINT, GOOD, CLEAN), (signal.SIGTERM, BAD, FAULTS):
        with start_on_a_pipe() as checker:
            feed(checker, events)
            checker.send_signal(number)
            assert checker.wait(60) == status
            assert "paired" in checker.stdout.read()


@case(HOST)
def memory_does_not_grow_with_the_trace(t):
    """Every batch brings as many new sessions as the checker remembers, and as many faults.

    Python rebuilds a table now and then, which raises the peak by a few steps. So six further
    batches together must cost less than the first.
    """
    batch = 1 << 16
    ends = range(1, 8 * batch, batch)
    with start_on_a_pipe() as checker:
        peaks = [int(feed(checker, (region(name, "3:1", 1, sess=sess)
                                    for sess in range(max(end - batch, 0), end)
                                    for name in ("fastreg", "unmap")))["VmHWM"].split()[0])
                 for end in ends]
        output = checker.communicate(timeout=60)[0]
    assert peaks[-1] - peaks[1] < peaks[1] - peaks[0], f"peak KiB after each batch: {peaks}"
    assert f"faults: {ends[-1]}" in output and len(output.splitlines()) < 200, output[-500:]
