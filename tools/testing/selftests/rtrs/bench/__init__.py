# SPDX-License-Identifier: GPL-2.0
"""The benchmark: instructions and packets for each I/O, and memory for each session."""
