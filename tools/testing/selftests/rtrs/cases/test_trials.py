# SPDX-License-Identifier: GPL-2.0
"""The test peer's trials: edited exchanges, beside a session that must not notice them.

The peer judges those from its tables. After any, no session and no buffer may be left.
"""

import fnmatch
import os
import random
from collections import Counter

from diagnostics import SERVER
from lab import SINGLE, Variant, case, say, scratch, wait_for
from peers import PEER_PORT, healthy_session, program
from variants import MODES, PROTOCOL_NAMES, SHORT, in_mode

PARTNER_PORT = 1236
PORTS = {"client": PARTNER_PORT, "server": PEER_PORT}
PARTS = [f"{role} {protocol}" for role in PORTS for protocol in PROTOCOL_NAMES]

# The peer's tables are written for these. The memory must admit a path of max_connections.
TERMS = Variant(server_params={**SHORT, "max_chunk_size": 32768, "memory_limit_mb": 2048},
                name="auto")


def play(t, trials):
    """Play these in turn. Returns how many came to each verdict."""
    first, second = (link.server.ip4 for link in t.links)
    script = scratch() / "trials"
    script.write_text("".join(f"{trial} {first} {PORTS[trial.split()[0]]} {second}\n"
                              for trial in trials))
    job = t.server.spawn(f"exec {program()} <{script} 2>&1")
    results = []

    def progress():
        """Each result is a list of lines. Reading as they come shows where a guest died."""
        running, known = job.running, len(results)
        *ended, _ = job.output().replace("failed\n", "FAILED\npassed\n").split("passed\n")
        results[:] = map(str.splitlines, ended)
        return len(results) > known or not running

    try:
        while job.running:
            wait_for(progress, "the next trial")
        progress()
    finally:
        if len(results) < len(trials):
            say(f"# the last trial to end was number {len(results)}; then: {trials[len(results)]}")
    failed = [f"{trial}: {'; '.join(lines)}" for trial, lines in zip(trials, results, strict=True)
              if "FAILED" in lines]
    assert not failed, "\n" + "\n".join(failed)
    return Counter(lines[-1].removeprefix("verdict ") for lines in results)


def try_all(t, trials):
    t.server.insmod("rtrs_partner", port=PARTNER_PORT)
    with healthy_session(t):
        verdicts = play(t, trials)
        play(t, [f"{part} correct" for part in PARTS])
    say(f"# {len(trials)} trials: {dict(sorted(verdicts.items()))}")
    for side in "client", "server":
        wait_for(lambda: t.server.glob(f"/sys/class/rtrs-{side}/*") ==
                 [f"/sys/class/rtrs-{side}/healthy"], f"the {side}'s other sessions to end")
    t.server.wait_for(f"{SERVER}/pool_bytes", "0")
    return verdicts


def try_seeds(t, default, count):
    """SEED and SEEDS choose others."""
    first = int(os.environ.get("SEED") or default)
    seeds = range(first, first + int(os.environ.get("SEEDS") or count))
    say(f"# trials with SEED={first} SEEDS={len(seeds)}")
    verdicts = try_all(t, [f"{part} seed={seed}" for seed in seeds for part in PARTS])
    assert len(seeds) < count or verdicts["B"] and verdicts["D"], "the edits all ended alike"


@case(SINGLE, variants=[TERMS], soak=True, timeout=3600, leaks=True)
def tables(t):
    """TRIALS is a glob that chooses some."""
    try_all(t, fnmatch.filter(t.server.run(f"{program()} trials").splitlines(),
                              os.environ.get("TRIALS") or "*"))


@case(SINGLE, variants=[TERMS])
def few_seeds(t):
    try_seeds(t, 1, 5)


@case(SINGLE, variants=[in_mode(TERMS, mode) for mode in MODES], soak=True, timeout=3600,
      leaks=True)
def many_seeds(t):
    try_seeds(t, random.randrange(1 << 32), 40)
