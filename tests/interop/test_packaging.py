"""The README's example is built and run outside the checkout, in each way that docs/install.md offers."""

import os
import platform
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]

PROJECT = """
cmake_minimum_required(VERSION 3.22)
project(user CXX)
{way}
add_executable(example example.cc)
target_link_libraries(example PRIVATE gradweave::gradweave)
"""
FETCH = """
include(FetchContent)
FetchContent_Declare(gradweave GIT_REPOSITORY {url} GIT_TAG main)
FetchContent_MakeAvailable(gradweave)
"""
# Unoptimised, so that Eigen's inline functions are there for the linker to confuse with ours.
NEIGHBOURS = """
find_package(gradweave REQUIRED)
find_package(Eigen3 REQUIRED NO_MODULE)
find_package(Protobuf CONFIG QUIET)
if(NOT Protobuf_FOUND)
  find_package(Protobuf REQUIRED)
endif()
add_library(protos OBJECT tensorflow/core/framework/graph.pb.cc tensorflow/core/framework/tensor.pb.cc)
target_include_directories(protos PUBLIC .)
target_link_libraries(protos PUBLIC protobuf::libprotobuf gradweave::gradweave)
link_libraries(protos Eigen3::Eigen)
add_compile_options(-O0 -march=native)
"""


def call(*command, **options):
    result = subprocess.run([str(word) for word in command], capture_output=True, text=True, **options)
    assert result.returncode == 0, f"{command}\n{result.stdout[-4000:]}\n{result.stderr[-4000:]}"
    return result.stdout


def need(*programs):
    for program in programs:
        if not shutil.which(program):
            pytest.skip(f"{program} is not installed")


class User:
    """A project that holds nothing but the example."""

    def __init__(self, folder, compiler, data):
        self.folder, self.compiler, self.data = folder, compiler, data
        blocks = re.findall(r"^```cpp\n(.*?)^```", (ROOT / "README.md").read_text(), re.DOTALL | re.MULTILINE)
        (folder / "example.cc").write_text(next(block for block in blocks if "int main(" in block))

    def build_with_cmake(self, way, *options):
        (self.folder / "CMakeLists.txt").write_text(PROJECT.format(way=way))
        launcher = "ccache" if shutil.which("ccache") else ""
        options += (f"-DCMAKE_CXX_COMPILER={self.compiler}", f"-DCMAKE_CXX_COMPILER_LAUNCHER={launcher}")
        call("cmake", "-G", "Ninja", "-S", self.folder, "-B", self.folder / "build", *options)
        # With relative paths, ccache serves the next run of this test.
        environment = os.environ | {"CCACHE_BASEDIR": str(self.folder)}
        call(
            "cmake",
            "--build",
            self.folder / "build",
            "--parallel",
            len(os.sched_getaffinity(0)),
            env=environment,
        )
        return self.folder / "build/example"

    def run(self, program):
        shutil.rmtree(self.folder / "runs", ignore_errors=True)
        logits = [
            float(logit) for logit in re.findall(r"-?\d+\.\d+", call(program, self.data, cwd=self.folder))
        ]
        # The first test picture is a boot, and the classes of footwear are 5, 7 and 9.
        assert len(logits) == 10
        assert set(sorted(range(10), key=logits.__getitem__)[-3:]) == {5, 7, 9}
        assert list(self.folder.glob("runs/first/train/events.out.tfevents.*"))


@pytest.fixture
def user(tmp_path, build, fashion_mnist):
    [compiler] = re.findall(
        r"^CMAKE_CXX_COMPILER:\w+=(.*)", (build / "CMakeCache.txt").read_text(), re.MULTILINE
    )
    return User(tmp_path, compiler, fashion_mnist)


@pytest.fixture(scope="module")
def installed(build, tmp_path_factory):
    """An installation that has been moved since it was made."""
    folder = tmp_path_factory.mktemp("prefix")
    call("cmake", "--install", build, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")


def test_installed_programs_run_and_are_small(installed):
    assert "freeze" in call(installed / "bin/gradweave", "--help")
    assert "--logdir" in call(installed / "bin/mnist_lenet", "--help")
    call("strip", installed / "bin/mnist_lenet")
    assert (installed / "bin/mnist_lenet").stat().st_size < 10e6


def test_installed_headers_show_no_dependency(installed):
    headers = list((installed / "include").rglob("*.h"))
    included = {
        name for header in headers for name in re.findall(r'#include [<"](.*)[>"]', header.read_text())
    }
    own = {str(header.relative_to(installed / "include")) for header in headers}
    assert "gradweave/gradweave.h" in own
    assert {name for name in included - own if not re.fullmatch(r"[a-z_]+", name)} == set()


def test_installed_libraries_cannot_clash_with_a_users_eigen_or_tensorflow(installed):
    symbols = call("nm", "--demangle", "--extern-only", *installed.rglob("libgradweave_*"))
    assert "gradweave::Session" in symbols
    assert re.findall(r"\b(?:Eigen|tensorflow|tensorboard)::\w*", symbols) == []


def test_installed_beside_a_users_own_eigen_and_tensorflow_protos(user, installed):
    # Our schema, under TensorFlow's package and file names. Protobuf aborts if either is registered twice.
    protos = user.folder / "tensorflow/core/framework"
    protos.mkdir(parents=True)
    for name in ("graph.proto", "tensor.proto"):
        schema = (ROOT / "summary/proto/gradweave/proto" / name).read_text()
        schema = schema.replace("gradweave/proto", "tensorflow/core/framework")
        (protos / name).write_text(schema.replace("gradweave.proto", "tensorflow"))
    call("protoc", f"--proto_path={user.folder}", f"--cpp_out={user.folder}", *protos.iterdir())
    shutil.copy(Path(__file__).with_name("neighbour.cc.in"), user.folder / "example.cc")
    program = user.build_with_cmake(NEIGHBOURS, f"-DCMAKE_PREFIX_PATH={installed}")

    documented = re.findall(r"^\|[^|]*\|([^|]*)\|[^|]*\|[^|]*\|$", (ROOT / "docs/ops.md").read_text(), re.M)
    ops = sorted(re.findall(r"`(\w+)`", "".join(documented)))
    baseline = "x86-64" if platform.machine() == "x86_64" else "generic"
    for isa in ("", baseline):
        output = call(program, cwd=user.folder, env=os.environ | {"GRADWEAVE_ISA": isa})
        error, nodes, linked = output.splitlines()
        assert float(error) < 1e-5
        assert nodes.split() == ["Placeholder", "Placeholder", "MatMul", "Tanh"]
        assert linked.split() == ops


def test_installed_cmake_package(user, installed):
    user.run(
        user.build_with_cmake("find_package(gradweave 0.1 REQUIRED)", f"-DCMAKE_PREFIX_PATH={installed}")
    )
    with pytest.raises(AssertionError, match="requested version"):
        user.build_with_cmake("find_package(gradweave 9 REQUIRED)")


def test_installed_package_builds_each_example_alone(user, installed):
    sources = sorted((ROOT / "apps/examples").glob("*.cc"))
    assert {"logreg", "lenet"} < {source.stem for source in sources}
    way = "find_package(gradweave REQUIRED)\n"
    for source in sources:
        shutil.copy(source, user.folder)
        way += f"add_executable({source.stem} {source.name})\n"
        way += f"target_link_libraries({source.stem} PRIVATE gradweave::gradweave)\n"
    programs = user.build_with_cmake(way, f"-DCMAKE_PREFIX_PATH={installed}").parent
    for name, least in [("logreg", 0.82), ("lenet", 0.85)]:
        result = subprocess.run([programs / name, user.data], cwd=user.folder, capture_output=True, text=True)
        assert result.stderr == ""
        assert float(result.stdout.removeprefix("Accuracy: ")) > least
        assert list(user.folder.glob(f"runs/{name}/events.out.tfevents.*"))


def test_installed_libraries_have_no_emulated_kernels(installed):
    symbols = call("nm", "--demangle", *installed.rglob("libgradweave_ops*"))
    assert "kernels::baseline" in symbols
    assert "emulated" not in symbols


def test_installed_pkg_config_file(user, installed):
    need("pkg-config")
    [file] = installed.rglob("gradweave.pc")
    flags = shlex.split(call("pkg-config", "--cflags", "--libs", file))
    call(user.compiler, "-std=c++20", "example.cc", *flags, f"-Wl,-rpath,{file.parents[1]}", cwd=user.folder)
    user.run(user.folder / "a.out")


def test_debian_package(user, build):
    need("dpkg-shlibdeps", "file")
    call("cpack", "--config", build / "CPackConfig.cmake", "-B", user.folder / "package", cwd=user.folder)
    [package] = (user.folder / "package").glob("gradweave_*.deb")
    depends = call("dpkg-deb", "--field", package, "Depends")
    assert [
        name for name in ("libc6", "libcurl", "libfmt", "libprotobuf", "zlib1g") if name not in depends
    ] == []
    call("dpkg-deb", "--extract", package, user.folder / "root")
    prefix = user.folder / "root/usr"
    user.run(user.build_with_cmake("find_package(gradweave REQUIRED)", f"-DCMAKE_PREFIX_PATH={prefix}"))


def test_fetch_content_and_add_subdirectory(user):
    repository = user.folder / "repository"
    shutil.copytree(ROOT, repository, ignore=shutil.ignore_patterns(".*", "build", "runs", "__pycache__"))
    git = ("git", "-C", repository, "-c", "user.name=test", "-c", "user.email=", "-c", "commit.gpgsign=false")
    call(*git, "init", "--initial-branch=main")
    call(*git, "add", ".")
    call(*git, "commit", "--message=Copy the working tree")
    # Unoptimised and with one variant of the kernels, it builds sooner.
    quickly = ("-DCMAKE_BUILD_TYPE=None", "-DGRADWEAVE_KERNELS=baseline")
    user.run(user.build_with_cmake(FETCH.format(url=repository.as_uri()), *quickly))

    # In FetchContent's folders, the library need not be compiled again.
    (user.folder / "build/example").unlink()
    user.run(user.build_with_cmake("add_subdirectory(build/_deps/gradweave-src _deps/gradweave-build)"))

    call("cmake", user.folder / "build", "-DCMAKE_BUILD_TYPE=", "-UGRADWEAVE_KERNELS")
    commands = call("ninja", "-C", user.folder / "build", "-t", "commands").splitlines()
    compilations = [command for command in commands if " -c " in command and "gradweave-src" in command]
    assert [command[-11:] for command in compilations if not re.search(" -O[2s] ", command)] == [
        "/example.cc"
    ]
    assert any("-march=x86-64-v4" in command for command in compilations) == (platform.machine() == "x86_64")
    assert [command for command in commands if re.search(r"gradweave-src/(tests|apps)/", command)] == []
    [own] = [command for command in commands if command.endswith("example.cc")]
    assert [flag for flag in own.split() if re.match("-(O|W|f|m|D|g)", flag)] == []
    call("cmake", "--install", user.folder / "build", "--prefix", user.folder / "prefix")
    assert not (user.folder / "prefix").exists()
