"""Fixtures for the tests against real TensorFlow and TensorBoard. `./run test` sets these variables:

GRADWEAVE_BUILD          the build folder (default: build/release)
GRADWEAVE_TENSORBOARD    the `tensorboard` program of an environment that has no TensorFlow
GRADWEAVE_OPENCV_PYTHON  a Python that has OpenCV
GRADWEAVE_DATA           a folder that holds mnist/ (optional)
GRADWEAVE_NO_SKIPS       1 turns every skip into a failure
"""

import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]

os.environ["GRADWEAVE_OFFLINE"] = "1"
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
# Without oneDNN, TensorFlow has no gradient for a dilated convolution.
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")


def forbid_skip(report):
    if report.skipped and os.environ.get("GRADWEAVE_NO_SKIPS") == "1":
        report.outcome = "failed"
        report.longrepr = f"nothing may be skipped here: {report.longrepr}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return forbid_skip((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return forbid_skip((yield))


@pytest.fixture(scope="session")
def build():
    return Path(os.environ.get("GRADWEAVE_BUILD", ROOT / "build/release")).resolve()


@pytest.fixture(scope="session")
def program(build):
    """program(name) is the path of an app or of a test's driver."""

    def find(name):
        for folder in ("bin", "tests/bin"):
            if (build / folder / name).is_file():
                return build / folder / name
        pytest.fail(f"{name} is not in {build}: ./run build makes it")

    return find


@pytest.fixture(scope="session")
def run(program):
    """run(name, *arguments, status=0) runs a program, checks its exit status and returns the process."""

    def call(name, *arguments, status=0, timeout=600, **options):
        command = [program(name), *map(str, arguments)]
        result = subprocess.run(command, capture_output=True, text=True, timeout=timeout, **options)
        assert result.returncode == status, f"{command}\n{result.stdout}\n{result.stderr}"
        return result

    return call


@pytest.fixture(scope="session")
def tf():
    return pytest.importorskip("tensorflow", reason="TensorFlow is not installed: use ./run test")


@pytest.fixture(scope="session")
def tensorboard_program():
    path = os.environ.get("GRADWEAVE_TENSORBOARD")
    if not path:
        pytest.skip("GRADWEAVE_TENSORBOARD does not name TensorBoard: use ./run test")
    return Path(path).absolute()


@pytest.fixture(scope="session")
def mnist():
    folder = Path(os.environ.get("GRADWEAVE_DATA", ""), "mnist")
    if not os.environ.get("GRADWEAVE_DATA") or not folder.is_dir():
        pytest.skip("MNIST is not in $GRADWEAVE_DATA/mnist")
    return folder.resolve()


@pytest.fixture(scope="session")
def tables():
    folder = ROOT / "build/tables"
    if not (folder / "titanic.csv").is_file():
        pytest.skip("the real tables are not there: ./run tables fetches them")
    return folder


@pytest.fixture(scope="session")
def fashion_mnist():
    folder = Path("/usr/share/datasets/fashion-mnist")
    if not folder.is_dir():
        pytest.skip("Debian's dataset-fashion-mnist is not installed")
    return folder
