"""Whole jobs under mpirun, started and killed as a user would. tests/optim/mpi checks the arithmetic."""

import contextlib
import gzip
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
from board import eventually

ROOT = Path(__file__).resolve().parents[2]
ONE_HOST = [ROOT / "tests/optim/mpi/one_host.sh", "-n", 2]
# ./run picks the tests that need network namespaces by the "two_hosts" in their names.
TWO_HOSTS = [ROOT / "tests/optim/mpi/two_hosts.sh"]
LENET_WEIGHTS = 3_274_634


def call(*command, status=0, **options):
    words = [str(word) for word in command]
    result = subprocess.run(words, capture_output=True, text=True, timeout=300, **options)
    assert result.returncode == status, f"{words}\n{result.stdout}\n{result.stderr}"
    return result


def numbers(result):
    return [float(number) for number in re.findall(r"\d+\.\d+", result.stdout)]


def saved(folder, step):
    return (folder / f"model.ckpt-{step}.data-00000-of-00001").read_bytes()


def curve(run, folder):
    rows = run("gradweave", "events", folder, "--tag", "Cross_Entropy", "--csv").stdout.splitlines()[1:]
    return [(int(row.split(",")[2]), float(row.split(",")[4])) for row in rows]


def descendants(pid):
    parents = {}
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            parents[int(stat.parent.name)] = int(stat.read_text().rpartition(")")[2].split()[1])
    found = [pid]
    for known in found:
        found += [child for child, parent in parents.items() if parent == known]
    return found[1:]


@contextlib.contextmanager
def running(*command):
    """A job, whose processes are all gone afterwards."""
    words = [str(word) for word in command]
    with subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as job:
        try:
            yield job
        finally:
            for pid in descendants(job.pid) if job.poll() is None else []:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)


def pid_of_rank(job, rank):
    setting = f"OMPI_COMM_WORLD_RANK={rank}".encode()
    [pid] = [
        pid
        for pid in descendants(job.pid)
        if setting in Path(f"/proc/{pid}/environ").read_bytes().split(b"\0")
    ]
    return pid


@pytest.fixture(scope="module", autouse=True)
def driver(build):
    if not shutil.which("mpirun") or not (build / "tests/bin/mpi_driver").is_file():
        pytest.skip("this build has no MPI: use ./run test")
    return build / "tests/bin/mpi_driver"


@pytest.fixture(scope="module")
def data(tmp_path_factory, fashion_mnist):
    """The MNIST demos train on 45 of these rows. Small images keep LeNet's checkpoints small."""
    images = gzip.decompress((fashion_mnist / "t10k-images-idx3-ubyte.gz").read_bytes())
    labels = gzip.decompress((fashion_mnist / "t10k-labels-idx1-ubyte.gz").read_bytes())
    x, y = np.frombuffer(images[16:], np.uint8).reshape(-1, 28, 28), np.frombuffer(labels[8:], np.uint8)
    folder = tmp_path_factory.mktemp("data")
    for name, pixels in (("full", x), ("small", x[:, 2::4, 2::4])):
        np.savez(folder / name, x_train=pixels[:50], y_train=y[:50], x_test=pixels[50:151], y_test=y[50:151])
    return folder


@pytest.fixture(scope="module")
def lenet(program, data):
    """Its batches have 11, 11, 11, 11 and 1 rows."""
    return [program("mnist_lenet"), "--data", data / "small.npz", "--batch-size", 11]


def test_lenet_on_two_ranks_is_lenet_in_one_process(run, lenet, tmp_path):
    alone = call(*lenet, "--epochs", 2, "--logdir", tmp_path / "alone")
    joined = call(*ONE_HOST, *lenet, "--epochs", 2, cwd=tmp_path)
    [folder] = (tmp_path / "runs").iterdir()
    assert len(numbers(alone)) == 3
    assert numbers(joined) == pytest.approx(numbers(alone), rel=1e-4)
    assert np.array(curve(run, folder)) == pytest.approx(np.array(curve(run, tmp_path / "alone")), rel=1e-4)
    assert joined.stderr.count("tensorboard --logdir") == 1
    assert len(list(folder.glob("events.*"))) == 1
    assert (folder / "graph.pbtxt").read_text() == (tmp_path / "alone/graph.pbtxt").read_text()
    assert (folder / "lenet.pb").stat().st_size == (tmp_path / "alone/lenet.pb").stat().st_size
    run(
        "gradweave",
        "freeze",
        folder,
        "--checkpoint",
        folder,
        "--output",
        "out",
        "--out",
        tmp_path / "again.pb",
    )

    # One process takes over from two, and two from one.
    later = call(*lenet, "--epochs", 3, "--resume", "--logdir", folder)
    swapped = call(*ONE_HOST, *lenet, "--epochs", 3, "--resume", "--logdir", tmp_path / "alone")
    assert later.stdout.startswith("Epoch: 0003")
    assert numbers(swapped) == pytest.approx(numbers(later), rel=1e-4)


@pytest.mark.parametrize(
    ("launcher", "victim"), [(ONE_HOST, 0), (TWO_HOSTS, 1)], ids=["one_host", "two_hosts"]
)
def test_a_killed_rank_ends_the_job_and_resume_continues_it(lenet, tmp_path, launcher, victim):
    broken = tmp_path / "broken"
    with running(*launcher, *lenet, "--steps", 10**6, "--checkpoint-every", 3, "--logdir", broken) as job:
        eventually(lambda: (broken / "checkpoint").exists(), "a checkpoint")
        os.kill(pid_of_rank(job, victim), signal.SIGKILL)
        message = job.communicate(timeout=120)[1]
    assert job.returncode != 0
    # Across a network, the survivor may be the first to notice.
    assert re.search(rf"rank {victim} .*exited on signal 9|MPI_ERRORS_ARE_FATAL", message), message

    last = max(int(index.stem.partition("-")[2]) for index in broken.glob("*.index")) + 4
    resumed = call(*launcher, *lenet, "--steps", last, "--logdir", broken, "--resume")
    assert resumed.stderr.count("Resuming after step") == 1
    call(*ONE_HOST, *lenet, "--steps", last, "--logdir", tmp_path / "unbroken")
    assert saved(broken, last) == saved(tmp_path / "unbroken", last)


def test_each_gradient_travels_between_two_hosts_once_in_a_step(program, data, tmp_path):
    flags = ["--data", data / "full.npz", "--batch-size", 4, "--steps", 4, "--logdir", tmp_path]
    result = call(*TWO_HOSTS, program("mnist_lenet"), *flags)
    sent = int(re.search(r"bytes from the second host: (\d+)", result.stderr)[1])
    assert 1 < sent / (4 * LENET_WEIGHTS * np.float32().nbytes) < 1.2


@pytest.mark.parametrize("demo", ["mnist_lenet", "fashion_sequential"])
def test_a_signal_to_one_rank_saves_and_stops_all(program, data, tmp_path, demo):
    flags = ["--data", data / "small.npz", "--batch-size", 11, "--steps", 10**6, "--checkpoint-every", 3]
    with running(*ONE_HOST, program(demo), *flags, "--logdir", tmp_path) as job:
        eventually(lambda: (tmp_path / "checkpoint").exists(), "a checkpoint")
        os.kill(pid_of_rank(job, 1), signal.SIGTERM)
        message = job.communicate(timeout=120)[1]
    assert job.returncode == 128 + signal.SIGTERM
    assert message.count("Stopped and saved") == 1
    assert "out of step" not in message


def test_sequential_reports_once(program, data, tmp_path):
    flags = ["--data", data / "small.npz", "--epochs", 2, "--logdir", tmp_path]
    result = call(*ONE_HOST, program("fashion_sequential"), *flags)
    assert [line.split(":")[0] for line in result.stdout.splitlines()] == ["Epoch", "Epoch", "Accuracy"]
    assert result.stderr.count("Epoch 2/2") == 1
    assert len(list(tmp_path.glob("*/events.*"))) == 2


@pytest.mark.parametrize(
    ("job", "message"),
    [
        ("ends-early", "rank 0 broadcasts, but rank 1 has ended"),
        ("throws", "rank 1: a mistake of its own"),
        ("other-variables", "ranks 0 and 1 have different variables"),
        ("other-tensors", "ranks 0 and 1 combine different tensors"),
    ],
)
def test_a_rank_that_strays_leaves_none_waiting(driver, job, message):
    assert message in call(*ONE_HOST, driver, job, status=1).stderr


@pytest.mark.parametrize(("job", "waiting"), [("hangs", 0), ("hangs-in-broadcast", 1)])
def test_a_rank_that_hangs_ends_the_job(driver, job, waiting):
    result = call(*ONE_HOST, driver, job, status=1, env={**os.environ, "GRADWEAVE_MPI_TIMEOUT": "1"})
    assert f"rank {waiting} broadcasts, but has waited 1 seconds for another rank" in result.stderr


def test_who_starts_mpi(driver):
    assert call(driver).stdout == "1 ranks\nMPI was not started\n"
    assert call(*ONE_HOST, driver, "starts-mpi-itself").stdout == "2 ranks\n" * 2


def test_other_demos_load_no_mpi_and_refuse_mpirun(program, tmp_path):
    assert "libmpi" not in call("ldd", program("mnist_logreg")).stdout
    assert "runs as one process" in call(*ONE_HOST, program("mnist_logreg"), status=1, cwd=tmp_path).stderr
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    "launcher", ["SLURM_STEP_NUM_TASKS=2 SLURM_PROCID=0", "SLURM_PROCID=1", "PMI_SIZE=2"]
)
def test_one_of_several_processes_does_not_train_alone(program, data, tmp_path, launcher):
    command = ["env", *launcher.split(), program("mnist_lenet"), "--data", data / "full.npz", "--steps=1"]
    assert "does not find the others" in call(*command, status=1, cwd=tmp_path).stderr
    assert list(tmp_path.iterdir()) == []


def test_a_batch_script_may_start_a_single_process(program, data, tmp_path):
    batch = ["SLURM_JOB_ID=7", "SLURM_NTASKS=2", "SLURM_PROCID=0"]
    assert (
        "Accuracy"
        in call(
            "env", *batch, program("mnist_lenet"), "--data", data / "full.npz", "--steps=1", cwd=tmp_path
        ).stdout
    )


def test_the_manuals_fit(program, data, tmp_path):
    command = [program("example_distributed_1"), data / "full.npz"]
    (tmp_path / "alone").mkdir()
    alone = call(*command, cwd=tmp_path / "alone")
    assert alone.stdout.startswith("accuracy")
    assert call(*ONE_HOST, *command, cwd=tmp_path).stdout == alone.stdout


def test_the_manuals_loop_from_the_installed_package(build, data, tmp_path):
    call("cmake", "--install", build, "--prefix", tmp_path / "prefix")
    shutil.copy(build / "tests/api/examples/distributed_2.cc", tmp_path / "loop.cc")
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.22)\nproject(user CXX)\n"
        "find_package(gradweave REQUIRED COMPONENTS mpi)\n"
        "add_executable(loop loop.cc)\ntarget_link_libraries(loop PRIVATE gradweave::mpi)\n"
    )
    [compiler] = re.findall(r"^CMAKE_CXX_COMPILER:\w+=(.*)", (build / "CMakeCache.txt").read_text(), re.M)
    configure = ["cmake", "-G", "Ninja", "-S", tmp_path, "-B", tmp_path / "build"]
    call(*configure, f"-DCMAKE_PREFIX_PATH={tmp_path / 'prefix'}", f"-DCMAKE_CXX_COMPILER={compiler}")
    call("cmake", "--build", tmp_path / "build")
    joined = call(*ONE_HOST, tmp_path / "build/loop", data / "full.npz", cwd=tmp_path)
    alone = call(tmp_path / "build/loop", data / "full.npz", cwd=tmp_path / "build")
    assert len(numbers(alone)) == 6
    assert numbers(joined) == pytest.approx(numbers(alone), rel=1e-3)

    assert "needs MPI" in call(*configure, "-DCMAKE_DISABLE_FIND_PACKAGE_MPI=ON", status=1).stderr
