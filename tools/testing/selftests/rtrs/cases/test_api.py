# SPDX-License-Identifier: GPL-2.0
"""The rules of the kernel API that RNBD does not exercise. The tests are in kmod/."""

import api_module
from lab import MAINLINE, SINGLE, case
from variants import PROTOCOLS, PROTOCOLS_AND_MODES, shallow

# Mainline ends the guest at a second server context, an admin write with data, or a bad index.
FATAL_TO_MAINLINE = {"open_two_servers", "request_admin_data", "poll_any_index"}


def run_all(t):
    for test in api_module.load(t):
        if t.variant.client != MAINLINE or test not in FATAL_TO_MAINLINE:
            yield api_module.run(t, test, f"api.{test}:{t.variant.label}@{t.kernel.name}")


@case(SINGLE, variants=shallow(PROTOCOLS), load="rtrs")
def rules(t):
    yield from run_all(t)


@case(SINGLE, kernels=["6.1", "6.12"], variants=PROTOCOLS_AND_MODES, load="rtrs", soak=True)
def rules_elsewhere(t):
    yield from run_all(t)
