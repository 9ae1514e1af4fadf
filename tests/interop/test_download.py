"""Where the demos find their data, and the downloader against a server of our own on 127.0.0.1."""

import gzip
import http.server
import os
import threading

import pytest

LABELS = "t10k-labels-idx1-ubyte.gz"


@pytest.fixture
def mirror(fashion_mnist):
    """Serves `mirror.files` (by path), and notes each request in `mirror.asked`."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            server.asked.append(self.path)
            if self.path not in server.files:
                return self.send_error(404)
            content = server.files[self.path]
            self.send_response(200)
            self.send_header("Content-Length", str(len(content) + server.withheld))
            self.end_headers()
            self.wfile.write(content)

        def log_message(self, *_):
            pass

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files = {f"/{file.name}": file.read_bytes() for file in fashion_mnist.iterdir()}
        server.asked, server.withheld = [], 0
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def call(run, mirror, tmp_path):
    """Runs a program whose cache is in tmp_path, and whose only source is the mirror."""

    def with_mirror(*arguments, status=0, **variables):
        own = {
            "GRADWEAVE_MIRROR": f"http://127.0.0.1:{mirror.server_port}/",
            "GRADWEAVE_OFFLINE": "",
            "GRADWEAVE_DATA": "",
            "XDG_CACHE_HOME": str(tmp_path),
            "no_proxy": "127.0.0.1",
        }
        return run(*arguments, status=status, cwd=tmp_path, env=os.environ | own | variables).stderr

    return with_mirror


def test_only_what_is_missing_or_damaged_is_downloaded(call, mirror, tmp_path):
    mirror.files[f"/fashion-mnist/{LABELS}"] = gzip.compress(
        gzip.decompress(mirror.files.pop(f"/{LABELS}")), 1
    )
    call("gradweave", "fetch", "fashion-mnist")
    cache = tmp_path / "gradweave/fashion-mnist"
    assert len(list(cache.iterdir())) == 4

    (cache / LABELS).write_bytes((cache / LABELS).read_bytes()[:-4])
    mirror.asked.clear()
    call("gradweave", "fetch", "fashion-mnist")
    assert mirror.asked == [f"/{LABELS}", f"/fashion-mnist/{LABELS}"]
    assert f"Data: {cache}" in call("fashion_sequential", "--steps", 1, GRADWEAVE_OFFLINE="1")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"<html>Sign in</html>", "it is a web page"),
        (gzip.compress(bytes(10008)), "its checksum is wrong"),
        (bytes(10**5), "far larger"),
        (None, "404"),
    ],
    ids=["page", "other", "large", "missing"],
)
def test_a_wrong_file_never_reaches_the_cache(call, mirror, tmp_path, content, message):
    del mirror.files[f"/{LABELS}"]
    if content:
        mirror.files[f"/{LABELS}"] = content
    assert message in call("gradweave", "fetch", "fashion-mnist", status=1)
    assert [file.name for file in (tmp_path / "gradweave/fashion-mnist").iterdir()] == [
        "train-labels-idx1-ubyte.gz"
    ]


def test_a_broken_transfer_leaves_nothing(call, mirror, tmp_path):
    mirror.withheld = 100
    assert "100 bytes" in call("gradweave", "fetch", "fashion-mnist", status=1)
    assert not list((tmp_path / "gradweave/fashion-mnist").iterdir())


def test_a_demo_downloads_mnist_once(call, mirror, mnist, tmp_path):
    mirror.files = {f"/{file.name}": file.read_bytes() for file in mnist.iterdir()}
    for _ in range(2):
        assert f"Data: {tmp_path}/gradweave/mnist" in call("mnist_logreg", "--steps", 1)
    assert len(mirror.asked) == 4


@pytest.mark.parametrize("offline", ["1", ""])
def test_without_mnist_a_demo_says_so_and_takes_fashion_mnist(call, mirror, fashion_mnist, offline):
    said = call("mnist_logreg", "--steps", 1, GRADWEAVE_OFFLINE=offline)
    assert "MNIST is not available" in said
    assert f"Data: {fashion_mnist}" in said
    assert bool(mirror.asked) != bool(offline)


def test_gradweave_data_comes_before_any_download(call, mirror, fashion_mnist, tmp_path):
    (tmp_path / "mnist").symlink_to(fashion_mnist)
    assert f"Data: {tmp_path}/mnist" in call("mnist_logreg", "--steps", 1, GRADWEAVE_DATA=str(tmp_path))
    assert not mirror.asked
