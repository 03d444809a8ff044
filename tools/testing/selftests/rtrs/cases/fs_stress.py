# SPDX-License-Identifier: GPL-2.0
"""A program for guests: it does random things to files, and knows what they must hold.

    fs_stress.py run DIRECTORY STOP    works until the file STOP exists, and prints the sums
    fs_stress.py sums DIRECTORY        prints the sums of what is there
"""

import os
import random
import sys
import zlib

WORKERS = 3
NAMES = 24
LARGEST = 200_000


def change(rng, path, data):
    """Overwrite, extend or cut a file, and now and then sync it and read it from the disk."""
    fd = os.open(path, os.O_RDWR | os.O_CREAT)
    at = rng.randrange(LARGEST)
    data.extend(bytes(max(0, at - len(data))))
    if rng.random() < 0.2:
        del data[at:]
        os.ftruncate(fd, at)
    else:
        new = rng.randbytes(rng.choice((1, 700, 4096, 70_000)))
        data[at:at + len(new)] = new
        assert os.pwrite(fd, new, at) == len(new)
    if rng.random() < 0.4:
        rng.choice((os.fsync, os.fdatasync))(fd)
        os.posix_fadvise(fd, 0, 0, os.POSIX_FADV_DONTNEED)
        assert os.pread(fd, len(data) + 1, 0) == data, path
    os.close(fd)


def work(top, worker, stop):
    rng, files = random.Random(worker), {}
    names = [f"{worker}/{n % 5}/{'f' * n}x" for n in range(NAMES)]
    while not os.path.exists(stop):
        name, other, dice = *rng.sample(names, 2), rng.random()
        if name in files and dice < 0.1:
            del files[name]
            os.unlink(f"{top}/{name}")
        elif name in files and dice < 0.25:
            files[other] = files.pop(name)
            os.renames(f"{top}/{name}", f"{top}/{other}")
        else:
            os.makedirs(os.path.dirname(f"{top}/{name}"), exist_ok=True)
            change(rng, f"{top}/{name}", files.setdefault(name, bytearray()))
    os.write(1, "".join(f"{name} {zlib.crc32(data)}\n" for name, data in files.items()).encode())


def run(top, stop):
    for worker in range(WORKERS):
        os.makedirs(f"{top}/{worker}/keep")
        if not os.fork():
            return work(top, worker, stop)
    return any([os.wait()[1] for _ in range(WORKERS)])


def sums(top):
    for directory, _, names in os.walk(top):
        for name in names:
            with open(f"{directory}/{name}", "rb") as file:
                print(os.path.relpath(file.name, top), zlib.crc32(file.read()))


if __name__ == "__main__":
    sys.exit({"run": run, "sums": sums}[sys.argv[1]](*sys.argv[2:]))
