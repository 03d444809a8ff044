# SPDX-License-Identifier: GPL-2.0
"""Sphinx's settings for the manual on its own. They follow the kernel's where pages could tell."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent))

project = html_title = "RTRS"
extensions = ["kerneldoc"]
primary_domain = "c"
highlight_language = "none"
smartquotes_action = "q"
html_show_copyright = False
