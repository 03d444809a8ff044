# SPDX-License-Identifier: GPL-2.0
"""The codecs and the text parsers, built for the host and fuzzed under ASan and UBSan."""

import os
import re

from fuzz_seeds import RNBD, TEXT, WIRE
from lab import HOST, NEWEST, SOURCE, Variant, build_program, case, say
from lab.cache import CACHE
from lab.debian import source

# The longest inputs are a byte over a native message, and over a page of sysfs, after the letter.
# RNBD's is well over its longest message.
FUZZERS = [Variant(name="wire", args={"seeds": WIRE, "longest": 32770}),
           Variant(name="text", args={"seeds": TEXT, "longest": 4098}),
           Variant(name="rnbd", args={"seeds": RNBD, "longest": 4096})]


def run(t, *arguments):
    """Returns how often each subject accepted and refused, and libFuzzer's last words."""
    programs = build_program("fuzz", f"SOURCE={SOURCE}", f"KERNEL={source(NEWEST)}")
    (CACHE / "logs").mkdir(exist_ok=True)
    result = t.run(programs / f"fuzz-{t.variant.name}", "-timeout=60",
                   f"-max_len={t.variant.args['longest']}",
                   f"-artifact_prefix={CACHE}/logs/fuzz-{t.variant.name}-", *arguments, check=False)
    report = [line for line in result.stderr.splitlines() if not re.match(r"#\d", line)]
    assert not result.returncode, "\n" + "\n".join(report[:60] + report[60:][-3:])
    counts = re.findall(r"(.) accepted (\d+) refused (\d+)", result.stdout)
    return {letter: (int(yes), int(no)) for letter, yes, no in counts}, report[-1]


def fuzz(t, *arguments):
    seeds = t.variant.args["seeds"]
    for letter, inputs in seeds.items():
        for number, content in enumerate(inputs):
            (t.tmp / f"{letter}{number}").write_bytes(letter.encode() + content)
    counts, _ = run(t, *t.tmp.iterdir())
    assert counts.keys() == seeds.keys(), counts
    assert not any(refused for _, refused in counts.values()), f"seeds were refused: {counts}"

    counts, summary = run(t, *arguments, t.tmp)
    assert all(map(all, counts.values())), counts
    return summary


@case(HOST, variants=FUZZERS)
def briefly(t):
    fuzz(t, f"-seed={os.environ.get('SEED') or 1}", "-runs=100000")


@case(HOST, variants=FUZZERS, soak=True)
def for_ten_minutes(t):
    summary = fuzz(t, f"-seed={os.environ.get('SEED') or 0}", "-max_total_time=600")
    say(f"# fuzz-{t.variant.name}: {summary}")
