"""The cache of compiled kernels, on a copy of the package with one tiny unit."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import parspade
from parspade.kernels import cache
from parspade.kernels.read import hash_spans

KERNEL = """
from numba import int64
from parspade.kernels.common.pointers import int64s
from parspade.kernels.declarations import kernel
from parspade.model.layouts import WORDS

@kernel(int64)
def scaled(value: int) -> int:
    return WORDS * value + 1
"""


@pytest.fixture
def probe(tmp_path):
    """Calls the copy's kernel in a new process, and gives its result and whether it was compiled."""
    package = shutil.copytree(Path(parspade.__file__).parent, tmp_path / "parspade")
    shutil.copytree(
        package / "kernels/read", package / "kernels/probe", ignore=shutil.ignore_patterns("[a-z]*")
    )
    (package / "kernels/probe/scaling.py").write_text(KERNEL)
    homes = {"PARSPADE_CACHE": "cache", "XDG_CACHE_HOME": "home", "TMPDIR": ".", "PYTHONPATH": "."}

    def call(before="", **variables):
        code = f"{before}\nfrom parspade.kernels.probe import scaled; print(scaled(2))"
        environment = (
            os.environ | {name: str(tmp_path / folder) for name, folder in homes.items()} | variables
        )
        done = subprocess.run(
            [sys.executable, "-c", code],
            cwd=tmp_path,
            env=environment,
            capture_output=True,
            text=True,
            check=True,
        )
        return int(done.stdout), "Compiling" in done.stderr

    return call


def edit(file, old, new):
    file.write_text(file.read_text().replace(old, new))


def test_an_edit_or_another_processor_compiles_anew(probe, tmp_path):
    assert [probe(), probe()] == [(65, True), (65, False)]
    edit(tmp_path / "parspade/kernels/probe/scaling.py", "+ 1", "+ 20")
    assert probe() == (84, True)
    edit(tmp_path / "parspade/model/layouts.py", "WORDS = 32", "WORDS = 128")
    assert probe() == (276, True)
    assert probe(NUMBA_CPU_NAME="generic") == (276, True)


def test_other_platforms_load_through_llvm(probe, tmp_path):
    edit(tmp_path / "parspade/kernels/cache.py", '== "x86_64"', '== "another"')
    assert [probe(), probe()] == [(65, True), (65, False)]


def loaders(tmp_path):
    headers = (file.read_bytes()[16:].split(b"\n")[0] for file in (tmp_path / "cache").glob("probe-*"))
    return sorted("own" if json.loads(header)["image"] else "llvmlite" for header in headers)


@pytest.mark.skipif(not cache.LINKS_ITSELF, reason="llvmlite loads everything here")
def test_what_the_linker_does_not_know_goes_to_llvmlite(probe, tmp_path):
    assert (probe(), loaders(tmp_path)) == ((65, True), ["own"])
    edit(tmp_path / "parspade/kernels/linking.py", "0x70000001", "0x70000002")
    assert (probe(), loaders(tmp_path)) == ((65, True), ["llvmlite", "own"])


@pytest.mark.parametrize("body", ["return 64", "return int64s(value)[0]"], ids=["wrong", "crashing"])
def test_code_that_fails_its_known_case_is_not_kept(probe, tmp_path, body):
    case = '"probe": (lambda _: __import__("parspade.kernels.probe", fromlist="_").scaled(2), 65), "align"'
    edit(tmp_path / "parspade/known_cases.py", '"align"', case)
    edit(tmp_path / "parspade/kernels/probe/scaling.py", "return WORDS * value + 1", body)
    with pytest.raises(subprocess.CalledProcessError) as failure:
        probe()
    assert "The kernels fail their check" in failure.value.stderr and loaders(tmp_path) == []


def test_an_exception_reaches_python(probe, tmp_path):
    edit(tmp_path / "parspade/kernels/probe/scaling.py", "WORDS * value + 1", "len(range(0, 9, value - 2))")
    with pytest.raises(subprocess.CalledProcessError) as failure:
        probe()
    assert "RuntimeError: scaled raised an exception" in failure.value.stderr


def test_the_compiler_needs_no_private_option_and_ignores_the_users_setup(probe, tmp_path):
    edit(tmp_path / "parspade/kernels/declarations.py", "_nrt=False", "withdrawn=False")
    (tmp_path / ".numba_config.yaml").write_text("disable_jit: 1")
    assert probe("import sys, pathlib; sys.path.append(pathlib.Path('notebooks'))") == (65, True)


def test_only_intact_code_from_a_safe_folder_is_run(probe, tmp_path):
    probe()
    (file,) = (tmp_path / "cache").glob("probe-*")
    (tmp_path / "cache").chmod(0o555)
    assert probe() == (65, False)
    (tmp_path / "cache").chmod(0o755)
    file.write_bytes(file.read_bytes()[:-1] + b"!")
    assert probe() == (65, True)
    (tmp_path / "cache").chmod(0o1777)
    assert [probe(), probe()] == [(65, True), (65, False)]
    assert len(list(tmp_path.glob("home/parspade/probe-*"))) == 1


@pytest.mark.parametrize(
    ("mode", "user", "group", "safe"),
    [(0o755, 0, 0, True), (0o757, 0, 0, False), (0o755, 54321, 0, False), (0o775, 0, 1, False)],
)
def test_who_may_write_to_a_cache(mode, user, group, safe):
    assert cache._is_safe(os.stat_result((mode, 0, 0, 1, user, group, 0, 0, 0, 0))) == safe


def test_a_kernel_refuses_a_wrong_array():
    text, offsets, hashes = np.zeros(4, np.uint8), np.arange(3), np.empty(2, np.uint64)
    for wrong in (
        (text[::2], offsets, hashes),
        (text, offsets.astype(np.int32), hashes),
        (text, offsets, np.frombuffer(hashes.tobytes(), np.uint64)),
    ):
        with pytest.raises(TypeError, match="hash_spans needs"):
            hash_spans(*wrong)


def test_no_command_or_worker_imports_numba(cli, tmp_path):
    cli("compile")
    (tmp_path / "numba").mkdir()  # found before the real one by every process, and refusing to load
    real = Path(cache.importlib.util.find_spec("numba").origin)
    shutil.copy(real.with_name("_version.py"), tmp_path / "numba")
    (tmp_path / "numba/__init__.py").write_text("raise SystemExit('numba was imported')")
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path), *sys.path])}
    for command in (
        "generate --customers 300 --items 30 -o a.csv --increment b.csv",
        "mine a.csv --min-support 30% -o store",
        "update store b.csv",
        "match store 1->2",
    ):
        cli(*command.split(), env=environment)
    script = (
        "import parspade, checks; from parspade.model.tuning import Tuning\n"
        "print(parspade.mine('a.csv', '30%', n_jobs=2, tuning=Tuning(**checks.EAGER)).report.workers)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=environment) == b"2\n"
