"""What NumPy saves, we read; what we write, NumPy loads."""

import gzip
import zipfile

import numpy as np
import pytest

NUMBERS = ["f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "b1"]


@pytest.fixture
def through(run, tmp_path):
    def call(kind, path):
        folder = tmp_path / f"from-{path.name}"
        folder.mkdir(exist_ok=True)
        run("data_driver", kind, path, folder)
        return {file.stem: np.load(file) for file in folder.iterdir()}

    return call


@pytest.fixture
def refusal(run, tmp_path):
    return lambda kind, path: run("data_driver", kind, path, tmp_path, status=1).stderr


@pytest.mark.parametrize("code", NUMBERS)
@pytest.mark.parametrize("byte_order", "<>")
@pytest.mark.parametrize("order", "CF")
def test_every_type_in_every_order(through, tmp_path, code, byte_order, order):
    array = (np.arange(24).reshape(2, 3, 4) * 5 % 13).astype(byte_order + code, order=order)
    np.save(tmp_path / "a.npy", array)
    copy = through("npy", tmp_path / "a.npy")["array"]
    assert copy.dtype == np.dtype(code)
    np.testing.assert_array_equal(copy, array)


@pytest.mark.parametrize("shape", [(), (0,), (1,), (3, 0, 2), (70000,)])
@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_shapes_and_versions(through, tmp_path, shape, version):
    array = np.random.default_rng(0).normal(size=shape)
    with (tmp_path / "a.npy").open("wb") as file:
        np.lib.format.write_array(file, array, version)
    copy = through("npy", tmp_path / "a.npy")["array"]
    assert copy.shape == shape
    np.testing.assert_array_equal(copy, array)


def test_strings_become_utf8(through, tmp_path):
    words = np.array([["cat", "Käfer"], ["", "猫🐈"]], order="F")
    np.save(tmp_path / "a.npy", words)
    np.testing.assert_array_equal(np.char.decode(through("npy", tmp_path / "a.npy")["array"], "utf-8"), words)


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.array([{}, None]), "pickled Python objects"),
        (np.zeros(2, "c8"), "the type '<c8'"),
        (np.zeros(2, [("a", "f4"), ("b", "i4")]), "holds records"),
    ],
)
def test_types_that_no_tensor_holds(refusal, tmp_path, array, message):
    np.save(tmp_path / "a.npy", array)
    assert message in refusal("npy", tmp_path / "a.npy")


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
@pytest.mark.parametrize("zip64", [False, True])
def test_npz(through, tmp_path, monkeypatch, save, zip64):
    if zip64:
        monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 10)
    arrays = {"a": np.arange(300000).reshape(3, -1), "größe": np.float32(2), "empty": np.zeros((0, 2))}
    save(tmp_path / "a.npz", **arrays)
    np.testing.assert_equal(through("npz", tmp_path / "a.npz"), arrays)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_a_damaged_npz_is_never_misread(refusal, tmp_path, save):
    array = np.random.default_rng(0).integers(0, 9, 400)
    save(tmp_path / "a.npz", a=array)
    whole = (tmp_path / "a.npz").read_bytes()
    for place in range(100, len(whole) - 100, len(whole) // 20):
        (tmp_path / "b.npz").write_bytes(whole[:place] + bytes([whole[place] ^ 4]) + whole[place + 1 :])
        assert "b.npz" in refusal("npz", tmp_path / "b.npz")
        (tmp_path / "b.npz").write_bytes(whole[:place])
        assert "is cut short" in refusal("npz", tmp_path / "b.npz")


def test_images_from_npz_and_csv_equal_those_from_idx(through, tmp_path, fashion_mnist):
    def idx(name, header):
        return np.frombuffer(gzip.decompress((fashion_mnist / name).read_bytes())[header:], np.uint8)

    images = idx("t10k-images-idx3-ubyte.gz", 16).reshape(-1, 28, 28)[:120]
    labels = idx("t10k-labels-idx1-ubyte.gz", 8)[:120]
    parts = {"x_train": images[:100], "y_train": labels[:100], "x_test": images[100:], "y_test": labels[100:]}
    np.savez_compressed(tmp_path / "keras.npz", **parts)
    np.savez(tmp_path / "reals.npz", **{name.upper(): part.astype("f8") for name, part in parts.items()})
    rows = np.column_stack([labels, images.reshape(120, -1)])
    header = ",".join(["label"] + [f"pixel{index}" for index in range(784)])
    np.savetxt(tmp_path / "kaggle.csv", rows, "%d", ",", header=header, comments="")
    np.savetxt(tmp_path / "bare.csv.gz", rows, "%d", ",")
    np.savetxt(tmp_path / "defaults.txt", rows)

    for name in ["keras.npz", "reals.npz", "kaggle.csv", "bare.csv.gz", "defaults.txt"]:
        read = through("images", tmp_path / name)
        for part in ["train", "test"]:
            np.testing.assert_allclose(read[f"x_{part}"], parts[f"x_{part}"][..., None] / 255, rtol=2e-7)
            np.testing.assert_array_equal(read[f"y_{part}"], parts[f"y_{part}"])


def test_of_two_arrays_in_a_row_the_first_is_read(through, tmp_path):
    with (tmp_path / "a.npy").open("wb") as file:
        np.save(file, np.arange(3))
        np.save(file, np.ones(2))
    assert through("npy", tmp_path / "a.npy")["array"].tolist() == np.load(tmp_path / "a.npy").tolist()
