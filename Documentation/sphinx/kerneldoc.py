# SPDX-License-Identifier: GPL-2.0
"""The kernel's "kernel-doc" directive, as far as the manual uses it, without a kernel tree.

It knows functions, structures and enumerations, and the option :export:. "make lint" has the
kernel's own script check the comments.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from textwrap import indent
from typing import Any

ROOT = Path(__file__).resolve().parents[2]

DIRECTIVE = re.compile(r"^\.\. kernel-doc:: (\S+)\n( +:export:\n)?", re.MULTILINE)
# A comment, and what follows it: a type up to its end, or a function up to its body.
ENTRY = re.compile(r"^/\*\*\n(.*?)^ \*/\n((?:struct|enum) \w+ \{.*?^\};|.*?\)$)",
                   re.MULTILINE | re.DOTALL)
SUMMARY = re.compile(r"(?:(struct|enum) )?(\w+)(?:\(\))? - (.*)")
# A field goes on over lines that are indented; a section, until the next or an empty line.
FIELD = re.compile(r"^@(\w+): (.*\n(?:\t.*\n)*)", re.MULTILINE)
SECTION = re.compile(r"^(Context|Return): ", re.MULTILINE)


def _mark_up(text: str) -> str:
    text = re.sub(r"(?<!\w)[@%](\w+)", r"``\1``", text)
    return re.sub(r"\b(\w+)\(\)", r":c:func:`\1`", text)


def _describe(summary: re.Match[str], rest: str, code: str) -> Iterator[str]:
    """The paragraphs of one entry."""
    kind, _, purpose = summary.groups()
    yield _mark_up(purpose[0].upper() + purpose[1:] + ".")
    if kind == "struct":
        yield ".. code-block:: c\n\n" + indent(code.expandtabs(), "   ")
    for name, meaning in FIELD.findall(rest):
        yield f"``{name}``\n  " + _mark_up(" ".join(meaning.split()))
    yield _mark_up(SECTION.sub(r"\n**\1:** ", FIELD.sub("", rest)))


def _expand(directive: re.Match[str]) -> str:
    source = (ROOT / directive[1]).read_text()
    exported = re.findall(r"^EXPORT_SYMBOL\w*\((\w+)", source, re.MULTILINE)
    entries = []
    for comment, code in ENTRY.findall(source):
        first, rest = re.sub(r"(?m)^ \* ?", "", comment).split("\n", 1)
        if not (summary := SUMMARY.fullmatch(first)):
            raise ValueError(f"{directive[1]}: cannot read the comment that begins {first!r}")
        kind, name, _ = summary.groups()
        if name in exported or not directive[2]:
            head = f"{kind}:: {name}" if kind else "function:: " + " ".join(code.split())
            body = "\n\n".join(_describe(summary, rest, code))
            entries.append(f".. c:{head}\n\n{indent(body, '   ')}\n")
    if not entries:
        raise ValueError(f"{directive[1]} documents nothing")
    return "\n".join(entries)


def _on_source_read(app: Any, page: str, source: list[str]) -> None:
    source[0] = DIRECTIVE.sub(_expand, source[0])


def setup(app: Any) -> None:
    app.connect("source-read", _on_source_read)
