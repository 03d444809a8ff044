# SPDX-License-Identifier: GPL-2.0
"""The Promela models in model/: each holds as it is, and breaks without any one of its rules."""

import re

from lab import HOST, SUITE, Variant, case

MODEL = SUITE / "model"

# Each rule's switch, and a property that depends on the rule.
RULES = {
    "NO_NEXT_SEQ": "ANSWERED",
    "NO_NEXT_ATTEMPT": "ANSWERED",
    "NO_FAILOVER": "IN_ORDER",
    "NO_NEW_EPOCH": "IN_ORDER",
    "NO_FAIL_OLD": "AT_MOST_ONCE",
    "NO_FRESH_HANDSHAKE": "IN_ORDER",
    "NO_INSTANCE": "AT_MOST_ONCE",
    "NO_REVOKE": "OWN_PAGES",
    "NO_IGNORE": "OWN_PAGES",
    "NO_DROP_OLDER": "AT_MOST_ONCE",
    "NO_DROP_OVERTAKEN": "ANSWERED",
    "NO_REDIRECT": "ANSWERED",
    "NO_REPLAY": "AT_MOST_ONCE",
    "NO_KEEP_RESULT": "SAME_RESULT",
    "NO_KEEP_FAILURE": "SAME_RESULT",
    "NO_RERUN": "SAME_RESULT",
    "NO_AWAIT_DRAIN": "IN_ORDER",
    "NO_AWAIT_RUNNING": "IN_ORDER",
    "NO_REFUSE_LOWER": "UNDISTURBED",
    "NO_HOLD": "IN_ORDER",
    "NO_RESUME_INSTANCE": "AT_MOST_ONCE",
    "NO_EXPIRY_EPOCH": "IN_ORDER",
    "NO_KEEP_SLOTS": "AT_MOST_ONCE",
    "NO_PROBE": "UNDISTURBED",
    "NO_SAME_ADDRESS": "UNDISTURBED",
    "NO_TAKEOVER_WAIT": "IN_ORDER",
}

REOPEN_RULES = {
    "NO_IDENTITY": "SAME_DEVICE",
    "NO_AWAIT_OLD": "IN_ORDER",
    "NO_TOKEN": "SOLE_WRITER",
    "NO_CACHE_ID": "NOT_LOST",
    "NO_DURABLE_TOKEN": "SOLE_WRITER",
    "NO_MARK_UNCLEAN": "NOT_LOST",
    "NO_NEW_CACHE_ID": "NOT_LOST",
    "NO_LAST_FLUSH": "NOT_LOST",
    "NO_MARK_CLEAN": "RIDES_THROUGH",
    "NO_FLUSH_ORDER": "NOT_LOST",
}

# Two connects show what a rule is for, but for this one: it takes one to end an epoch, one
# to come late from that epoch, and one in the next.
NEEDS_THREE_CONNECTS = "NO_REFUSE_LOWER"


def search(t, model, defines, optimise="-O0"):
    """Searches every state, and returns the number of errors with the verifier's output."""
    t.run("spin", *(f"-D{name}={value}" for name, value in defines.items()),
          "-a", MODEL / f"{model}.pml")
    t.run("gcc", optimise, "-w", "-DSAFETY", "-DNOREDUCE", "-DMEMLIM=2000", "-o", "pan", "pan.c")
    output = t.run("./pan", "-n", "-w22").stdout
    return int(re.search(r"errors: (\d+)", output)[1]), output


def check_holds(t, model, defines):
    errors, output = search(t, model, defines, "-O1")
    assert not errors and not re.search("not completed|too small|out of memory", output), output


def check_breaks(t, model, defines):
    errors, output = search(t, model, defines)
    assert errors and re.search(r"assertion violated +\( *!\(\((\d+)&\1\)\)", output), output


@case(HOST, variants=[Variant(args={"CONNECTS": 3, "REQUESTS": 2}),
                      Variant(args={"CONNECTS": 2, "REQUESTS": 3})])
def holds(t):
    check_holds(t, "slots", t.variant.args)


@case(HOST, variants=[Variant(name=rule) for rule in RULES])
def breaks(t):
    rule = t.variant.name
    size = {"CONNECTS": 3, "REQUESTS": 1} if rule == NEEDS_THREE_CONNECTS else {"CONNECTS": 2}
    check_breaks(t, "slots", {rule: 1, "CHECKED": RULES[rule], **size})


@case(HOST)
def reopen_holds(t):
    check_holds(t, "reopen", {"REQUESTS": 3, "OUTAGES": 3, "BOOTS": 3})


@case(HOST, variants=[Variant(name=rule) for rule in REOPEN_RULES])
def reopen_breaks(t):
    check_breaks(t, "reopen", {t.variant.name: 1, "CHECKED": REOPEN_RULES[t.variant.name]})


@case(HOST)
def every_rule_is_tried(t):
    described = {rule for file in MODEL.glob("*.pml")
                 for rule in re.findall(r"^ \* (NO_\w+)\t", file.read_text(), re.MULTILINE)}
    assert described == {*RULES, *REOPEN_RULES}
