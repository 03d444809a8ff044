# SPDX-License-Identifier: GPL-2.0
"""What can go wrong in the lab."""


class LabError(Exception):
    """A failure whose message says all that the user needs."""


class Timeout(LabError):
    """Something that was waited for did not happen."""


class GuestDied(LabError):
    """A guest panicked, or was stopped."""
