"""Having units compiled and then checked, each in processes of their own."""

import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from parspade.errors import ParspadeError


def build(
    sizes: dict[str, int], known: dict[str, bytes], cores: int, show: Callable[[float], None]
) -> dict[str, bytes]:
    """The code of the units whose sources have these sizes. Their check may also run the `known` code."""
    shares: list[list[str]] = [[] for _ in range(min(cores, len(sizes)))]
    for unit in sorted(sizes, key=sizes.__getitem__, reverse=True):
        min(shares, key=lambda share: sum(map(sizes.__getitem__, share))).append(unit)
    environment = {name: value for name, value in os.environ.items() if not re.match("NUMBA_(?!CPU)", name)}
    environment |= {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
    # The code is optimised once, as a whole. Numba would do it again for each caller of a step.
    environment |= {"NUMBA_OPT": "0", "OPENBLAS_NUM_THREADS": "1"}
    with ExitStack() as stack:
        temporary = tempfile.TemporaryDirectory(prefix="parspade-", ignore_cleanup_errors=True)
        folder = Path(stack.enter_context(temporary)).absolute()
        errors, (reading, writing) = stack.enter_context((folder / "errors").open("w")), os.pipe()

        def start(module: str, units: list[str], output: int, cwd: Path | None) -> subprocess.Popen[bytes]:
            command = [sys.executable, "-P", "-m", f"parspade.{module}", str(folder), *units]
            process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=output, stderr=errors, env=environment, cwd=cwd
            )
            stack.callback(stack.enter_context(process).kill)
            return process

        def failure(what: str) -> ParspadeError:
            return ParspadeError(f"The kernels {what}:\n{(folder / 'errors').read_text()[-4000:]}")

        finished, done = stack.enter_context(open(reading)), 0
        with open(writing, "w") as pipe:
            for share in shares:  # not in the user's folder, where numba would read .numba_config.yaml
                start("kernels.compiler", share, pipe.fileno(), folder)
        show(0)
        for unit in map(str.strip, finished):
            done += sizes[unit]
            show(done / sum(sizes.values()))
        if done < sum(sizes.values()):
            raise failure("can't be compiled")
        for unit, code in dict(known).items():
            (folder / unit).write_bytes(code)
        if status := start("known_cases", list(sizes), errors.fileno(), None).wait():
            raise failure(f"fail their check (status {status}), and aren't kept. Another numba may help")
        return {unit: (folder / unit).read_bytes() for unit in sizes}
