# SPDX-License-Identifier: GPL-2.0
"""One QEMU process. All its lines are socket pairs, so it has no way to any network."""

import json
import os
import signal
import socket
import subprocess
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from .cache import scratch
from .errors import GuestDied, LabError
from .initramfs import get_initramfs
from .kernel import Kernel
from .toolchain import emulator

# With a thread for each CPU, a guest can oops when its kernel patches its own text.
_EMULATION = ("-accel", "tcg,thread=single")
# Without ERMS and FSRM a guest copies memory by words, which an emulator does faster than by bytes.
TCG = (*_EMULATION, "-cpu", "max,-la57,-erms,-fsrm")
KVM = ("-accel", "kvm", "-cpu", "max")
# Measurements keep the kernel's defences that users have. With fast short strings, a copy would
# count as one instruction for each byte, and hide all other costs.
ICOUNT = (*_EMULATION, "-cpu", "max,-la57,-fsrm,-fsrs,-fsrc,-fzrm", "-icount", "shift=0,sleep=off")
THRIFT = ("mitigations=off", "init_on_alloc=0", "norandmaps")

# Any report ends the guest. A busy host is not a reason for one.
COMMAND_LINE = """
    console=ttyS0 loglevel=5 log_buf_len=4M printk.devkmsg=on nokaslr no_timer_check tsc=reliable
    panic=-1 oops=panic panic_on_warn=1 kasan.fault=panic sysctl.kernel.hung_task_panic=1
    rcupdate.rcu_cpu_stall_timeout=120 nosoftlockup cryptomgr.notests lockdep.lock_stat=0
    dma_debug=off
""".split()

# What a cable says of itself. Emulated guests carry far less.
CABLE_MBIT = 1000


@dataclass(frozen=True)
class Machine:
    """A guest's hardware, and further arguments for its kernel.

    With icount, its clock counts one nanosecond per instruction. If it has more possible CPUs,
    the others stay offline.
    """

    cpus: int = 2
    memory_mib: int = 2048
    icount: bool = False
    plugin: str = ""
    possible_cpus: int = 0
    client_memory_mib: int = 0
    arguments: tuple[str, ...] = ()


@dataclass(frozen=True)
class Nic:
    """A network card, and its end of a cable."""

    mac: str
    cable: socket.socket


@dataclass(frozen=True)
class Boot:
    """What a guest starts from, with further arguments for its kernel and options for QEMU."""

    image: Path
    initrd: Path
    arguments: Sequence[str] = ()
    options: Sequence[str] = ()


def from_memory(kernel: Kernel) -> Boot:
    """A boot with no disk, and with the host's files for init.sh to mount."""
    return Boot(kernel.image, get_initramfs(kernel), options=[
        "-virtfs", "local,path=/,mount_tag=host,security_model=none,readonly=on,multidevs=remap"])


def bare_machine() -> list[str]:
    """QEMU with no devices. setpriv makes it die with the thread that started it.

    The default machine computes its PCI interrupt routes in an ACPI loop, which takes the debug
    kernel minutes; q35 has a table.
    """
    return ["setpriv", "--pdeathsig", "KILL", *emulator(), "-nodefaults", "-no-user-config",
            "-no-reboot", "-machine", "q35", "-display", "none", "-nic", "none"]


def accelerator(machine: Machine) -> Sequence[str]:
    """Emulation, unless the user asks for KVM: it can take down a host that is itself a guest."""
    if machine.icount:
        return ICOUNT
    return KVM if os.environ.get("KVM") == "1" else TCG


def _machine_options(boot: Boot, machine: Machine) -> list[str]:
    return [*accelerator(machine),
            *(["-plugin", machine.plugin] if machine.plugin else []),
            "-smp", str(machine.possible_cpus or machine.cpus), "-m", str(machine.memory_mib),
            "-kernel", str(boot.image), "-initrd", str(boot.initrd),
            "-append", " ".join([*COMMAND_LINE, *(() if machine.icount else THRIFT),
                                 f"maxcpus={machine.cpus}", *boot.arguments, *machine.arguments]),
            "-device", "virtio-serial-pci",
            "-device", "virtserialport,chardev=agent,nr=1",
            "-device", "virtconsole,chardev=terminal,nr=0",
            "-mon", "monitor,mode=control",
            *boot.options]


def _nic_options(index: int, nic: Nic) -> list[str]:
    return ["-netdev", f"socket,id=cable{index},fd={nic.cable.fileno()}",
            "-device", f"virtio-net-pci,id=eth{index},netdev=cable{index},mac={nic.mac},"
                       f"speed={CABLE_MBIT},duplex=full,romfile="]


class Qemu:
    """A running virtual machine, with lines to its agent, its terminal and its monitor."""

    def __init__(self, boot: Boot, machine: Machine, nics: Sequence[Nic]) -> None:
        self._console = scratch() / "console"
        options = _machine_options(boot, machine) + ["-serial", "stdio"]
        for index, nic in enumerate(nics):
            options += _nic_options(index, nic)
        lines = {name: socket.socketpair() for name in ("agent", "terminal", "monitor")}
        for name, (_, far) in lines.items():
            options += ["-chardev", f"socket,id={name},fd={far.fileno()}"]
        given = [far for _, far in lines.values()] + [nic.cable for nic in nics]
        with open(self._console, "w") as console:
            self._process = subprocess.Popen(
                [*bare_machine(), *options], stdin=subprocess.DEVNULL, stdout=console,
                stderr=console, pass_fds=[end.fileno() for end in given], process_group=0)
        for end in given:
            end.close()
        self.agent, self.terminal, monitor = (near for near, _ in lines.values())
        self._monitor = monitor.makefile("rw")
        self._monitor_lock = threading.Lock()
        self._monitor_ready = False

    @property
    def running(self) -> bool:
        return self._process.poll() is None

    @property
    def pid(self) -> int:
        return self._process.pid

    def console(self) -> str:
        """All that the serial console has shown: warnings, errors and panics."""
        return self._console.read_text(errors="replace")

    def qmp(self, command: str, **arguments: object) -> object:
        """Run a command in QEMU's monitor."""
        with self._monitor_lock:
            if not self._monitor_ready:
                self._exchange("qmp_capabilities", {})
                self._monitor_ready = True
            return self._exchange(command, arguments)

    def _exchange(self, command: str, arguments: dict[str, object]) -> object:
        print(json.dumps({"execute": command, "arguments": arguments}),
              file=self._monitor, flush=True)
        while line := self._monitor.readline():
            message = json.loads(line)
            if "error" in message:
                raise LabError(f"QEMU refused {command}: {message['error']['desc']}")
            if "return" in message:
                return message["return"]
        raise GuestDied(f"the guest died during {command}")

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Take the CPU from the whole machine, while its clock goes on."""
        self._process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self._process.send_signal(signal.SIGCONT)

    def stop(self) -> None:
        self._process.kill()
        self._process.wait()
