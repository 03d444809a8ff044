# SPDX-License-Identifier: GPL-2.0
"""Static checks of every source file. "make lint" runs these alone."""

import re
import shutil

from checkpatch import EXCUSES, kind_of, options_for
from lab import HOST, NEWEST, OURS, ROOT, SUITE, Variant, case, toolchain
from lab.cache import CACHE, locked
from lab.debian import FLAVOURS, source
from lab.host import make
from lab.kernel import get_kernel
from lab.stack import STRICT, get_stack

# The oldest and the newest see both sides of the choices in compat/.
OLDEST, *BETWEEN, _ = FLAVOURS


def first_line(path):
    with open(path, "rb") as file:
        return file.readline(100).decode(errors="replace")


def sources(suffix, interpreter=None):
    """The files whose names match, and the scripts whose first lines do."""
    paths = [path for top in ROOT.iterdir() if top.name not in (".git", "build")
             for path in (top, *top.rglob("*")) if path.is_file()]
    found = sorted(path.relative_to(ROOT) for path in paths if not path.name.endswith(".mod.c")
                   if path.parent.name != "generated"
                   if re.fullmatch(suffix, path.suffix)
                   or interpreter and re.match(rf"#!.*\b{interpreter}\b", first_line(path)))
    assert found, f"no file ends in {suffix}"
    return found


def kernel_script(name):
    return source(NEWEST) / "scripts" / name


def silent(t, *argv):
    """Run a checker at the top of the tree, and fail with whatever it finds."""
    result = t.run(*argv, cwd=ROOT, check=False)
    assert not result.returncode, f"\n{result.stdout}{result.stderr}"


@case(HOST, variants=[Variant(name=kind) for kind in EXCUSES])
def checkpatch(t):
    files = [path for path in sources(r"\.[ch]") if kind_of(path) == t.variant.name]
    silent(t, kernel_script("checkpatch.pl"), "--no-tree", *options_for(t.variant.name), *files)


@case(HOST)
def kernel_doc(t):
    silent(t, kernel_script("kernel-doc"), "-none", "-Werror", *sources(r"\.[ch]"))


def misreads_a_guard(finding):
    """With older kernels' headers, sparse does not see a guard drop its lock."""
    file = ROOT / finding.partition(":")[0]
    return "context imbalance" in finding and "guard(" in file.read_text()


@case(HOST, variants=[Variant(name=series) for series in (OLDEST, NEWEST)])
@case(HOST, variants=[Variant(name=series) for series in BETWEEN], soak=True)
def sparse(t):
    """The build itself has W=1 and -Werror. Sparse's warnings about the kernel are not ours."""
    stack = get_stack(get_kernel(t.variant.name), OURS)
    with locked(stack.home):
        # Debian's headers lack the script with which kbuild tries sparse.
        shutil.copy(kernel_script("checker-valid.sh"), stack.kernel.build / "scripts")
        output = make(stack.home, f"KDIR={stack.kernel.build}", *STRICT, "C=2",
                      f"CHECK={toolchain.sparse()}", "CF=-D__CHECK_ENDIAN__").stderr
    findings = [line.removeprefix(f"{stack.home}/") for line in output.splitlines()
                if "error:" in line or "not up to date" in line
                or (": warning:" in line and str(stack.kernel.home) not in line)]
    findings = [line for line in findings if not misreads_a_guard(line)]
    assert not findings, "\n" + "\n".join(findings)


@case(HOST)
def shellcheck(t):
    silent(t, "shellcheck", "--format=gcc", *sources(r"\.(ba)?sh", "(ba)?sh"))


@case(HOST)
def flake8(t):
    silent(t, "flake8", *sources(r"\.py", "python3"))


@case(HOST)
def mypy(t):
    typed = [path for path in sources(r"\.py", "python3")
             if not (ROOT / path).is_relative_to(SUITE / "cases")]
    with locked(CACHE / "mypy"):
        silent(t, "mypy", "--scripts-are-modules", f"--cache-dir={CACHE / 'mypy'}", *typed)
