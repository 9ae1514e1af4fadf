"""./run on a machine without apt, and the harness's rule about skips."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).resolve().parent


def test_without_apt_it_names_what_is_missing(tmp_path):
    for tool in ("bash", "dirname", "realpath", "nproc"):
        (tmp_path / tool).symlink_to(shutil.which(tool))
    result = subprocess.run(
        [HERE.parents[1] / "run", "demo"], env={"PATH": str(tmp_path)}, capture_output=True, text=True
    )
    assert result.returncode == 1
    assert "g++ cmake ninja-build" in result.stderr
    assert "libeigen3-dev" in result.stderr
    assert "catch2" not in result.stderr


def test_check_all_refuses_an_unknown_part_and_the_manual_lists_the_known_ones():
    result = subprocess.run([HERE.parents[1] / "run", "check-all", "sparc"], capture_output=True, text=True)
    assert result.returncode == 2
    parts = result.stderr.partition("one of: ")[2].split()
    assert "aarch64" in parts
    manual = (HERE.parents[1] / "docs/reliability.md").read_text()
    assert [part for part in parts if f"| `{part}` |" not in manual] == []


@pytest.mark.parametrize(("no_skips", "status"), [("", 0), ("1", 1)])
def test_a_skip_says_why_and_can_be_forbidden(tmp_path, no_skips, status):
    for name in ("conftest.py", "pytest.ini"):
        shutil.copy(HERE / name, tmp_path)
    (tmp_path / "test_it.py").write_text("def test_it(mnist): pass\n")
    environment = os.environ | {"GRADWEAVE_DATA": "", "GRADWEAVE_NO_SKIPS": no_skips}
    result = subprocess.run(
        [sys.executable, "-m", "pytest", tmp_path], env=environment, capture_output=True, text=True
    )
    assert result.returncode == status
    assert "MNIST is not in" in result.stdout
