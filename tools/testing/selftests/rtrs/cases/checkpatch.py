# SPDX-License-Identifier: GPL-2.0
"""The few messages of checkpatch that some kinds of file cannot avoid."""

from lab import ROOT, SUITE

# What checkpatch says of any macro that turns one list into an enum and its names.
LIST_MACROS = ["COMPLEX_MACRO", "MACRO_ARG_REUSE", "MACRO_ARG_UNUSED"]
# What it says of the layout that all of the kernel's trace events have.
EVENT_LAYOUT = ["OPEN_ENDED_LINE", "PARENTHESIS_ALIGNMENT"]
# What it says of the lab's programs, for using other libraries' names or defining the kernel's.
USER_SPACE = ["AVOID_EXTERNS", "CAMELCASE", "EXPORT_SYMBOL", "MACRO_ARG_PRECEDENCE",
              "PREFER_DEFINED_ATTRIBUTE_MACRO"]
# What it says of the macros that wrap a function for an older kernel.
WRAPPERS = ["MACRO_WITH_FLOW_CONTROL"]
EXCUSES = {"code": [], "compat": WRAPPERS, "events": EVENT_LAYOUT, "programs": USER_SPACE}


def kind_of(path):
    if path.is_relative_to("include/trace"):
        return "events"
    if path.is_relative_to("compat"):
        return "compat"
    programs = (SUITE / name for name in ("bench", "fuzz", "load", "peer"))
    return "programs" if any(map((ROOT / path).is_relative_to, programs)) else "code"


def options_for(kind):
    return ["--strict", "--terse", "--show-types", "--no-summary",
            "--ignore", ",".join(LIST_MACROS + EXCUSES[kind]), "--file"]
