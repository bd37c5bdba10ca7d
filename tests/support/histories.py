"""A git repository with a given graph of commits."""

import subprocess

from benchmarks.bisection.graphs import GOOD
from tests.support.builds import Repository

AUTHOR = "Li Hua"


def write_history(folder, parents, files=lambda name: {}):
    """The id of each commit, by its name. `GOOD` is the root, and `main` is the last."""
    repository, stream = Repository(folder), b""
    numbers = {name: number for number, name in enumerate([GOOD, *parents], 1)}

    def data(text):
        return b"data %d\n%s\n" % (len(text.encode()), text.encode())

    for name, number in numbers.items():
        who = f"{AUTHOR} <li@example.invalid> {1_700_000_000 + number} +0000"
        stream += f"commit refs/heads/main\nmark :{number}\ncommitter {who}\n".encode()
        stream += data(f"Change {name}")
        for at, parent in enumerate(parents.get(name, [])):
            stream += f"{'merge' if at else 'from'} :{numbers[parent]}\n".encode()
        stream += b"deleteall\n"
        for path, text in files(name).items():
            stream += f"M 644 inline {path}\n".encode() + data(text)
    stream += "".join(f"get-mark :{number}\n" for number in numbers.values()).encode()
    ids = subprocess.check_output(["git", "fast-import", "--quiet"], input=stream, cwd=folder)
    repository.git("checkout", "--quiet", "--force", "main")
    return dict(zip(numbers, ids.decode().split(), strict=True))


def line(size):
    return {f"c{at}": [f"c{at - 1}" if at else GOOD] for at in range(size)}
