"""The demo and the examples for pictures, on Fashion-MNIST saved as people save pictures."""

import re
import subprocess

import numpy as np
import pytest
import torch
from PIL import Image
from running import BUILD, Refusal, call, theirs
from test_finetune import export, read
from torch import nn

NAMES = ["T-shirt", "trouser", "pullover", "dress", "coat", "sandal", "shirt", "sneaker", "bag", "ankle boot"]


def save(pixels, path, number):
    image, sideways = Image.fromarray(pixels), Image.Exif()
    sideways[0x112] = 6
    ending, kind, converted, options = [
        (".png", "PNG", image, {}),
        (".png", "PNG", image.convert("P"), {}),
        (".PNG", "PNG", image.convert("RGBA"), {}),
        (".png", "PNG", Image.fromarray(pixels.astype("u2") * 257), {}),
        (".jpg", "PNG", image.convert("LA"), {}),
        (".jpg", "JPEG", image, {}),
        (".jpeg", "JPEG", image.convert("RGB").resize((150, 120)), {"progressive": True}),
        (".JPG", "JPEG", image.convert("CMYK"), {}),
        (".jpg", "JPEG", image.rotate(90), {"exif": sideways}),
    ][number % 9]
    path.parent.mkdir(parents=True, exist_ok=True)
    converted.save(path.with_suffix(ending), kind, **options)


@pytest.fixture(scope="module")
def fashion():
    x, y = read("t10k")
    return np.round(255 * x[:, 0]).astype("u1"), y


@pytest.fixture(scope="module")
def folders(tmp_path_factory, fashion):
    """Of 5,000 pictures with a broken one among them, and of 300 others."""
    many, few = tmp_path_factory.mktemp("many"), tmp_path_factory.mktemp("few")
    for number, (pixels, label) in enumerate(zip(*(part[:5300] for part in fashion), strict=True)):
        save(pixels, (many if number < 5000 else few) / NAMES[label] / str(number), number)
    (many / "bag/.DS_Store").write_text("litter")
    (many / "bag/half.jpg").write_bytes(next(many.glob("bag/*.jpeg")).read_bytes()[:500])
    return many, few


def accuracy(output):
    return float(re.fullmatch(r"Accuracy: ([\d.]+)", output.splitlines()[-1])[1])


def served_accuracy(logdir, fashion):
    x, y = (part[8000:] for part in fashion)
    chances = theirs(logdir / "model.onnx", {"input": np.stack([x / np.float32(255)] * 3, -1)})["output"]
    labels = np.array((logdir / "labels.txt").read_text().splitlines())
    return (labels[chances.argmax(1)] == np.array(NAMES)[y]).mean()


def test_from_a_folder_to_a_model_that_onnx_runtime_serves(folders, fashion, tmp_path):
    flags = ["--data", folders[0], "--size", "28", "--epochs", "8", "--logdir", tmp_path]
    done = subprocess.run(
        [BUILD / "bin/image_classifier", *flags], capture_output=True, text=True, check=True
    )
    assert accuracy(done.stdout) > 0.8
    assert "half.jpg': the JPEG is cut short" in done.stderr
    assert "5000 pictures in 10 classes, of which 1000 are held out" in done.stderr
    assert served_accuracy(tmp_path, fashion) > 0.8

    tags = set(call("gradweave", "events", tmp_path).split())
    assert {"confusion_matrix/image/0", "worst_mistakes/image/0"} <= tags
    events = b"".join(file.read_bytes() for file in tmp_path.glob("validation/events*")).decode("latin-1")
    counts = np.array([row.split("|") for row in re.findall(r"\*\* \|([ \d|]+) \|", events)], int)
    assert (counts.sum(), counts.trace()) == (1000, round(1000 * accuracy(done.stdout)))
    worst = re.findall(r"\| \d, \d \| .*/([^/]+)/\d+\.\w+ \| (.+?) \| (.+?) \|", events)
    assert len(worst) == 25
    assert all(folder == truth != guess for folder, truth, guess in worst)


def test_threads_and_a_resume_change_no_bit(folders, tmp_path):
    def train(name, *flags):
        call("image_classifier", "--data", folders[1], "--size", 16, "--logdir", tmp_path / name, *flags)
        return (tmp_path / name / "model.onnx").read_bytes()

    whole = train("whole", "--steps", 13, "--threads", 3)
    assert train("broken", "--steps", 5, "--threads", 1) != whole
    assert train("broken", "--steps", 13, "--threads", 1, "--resume") == whole


def test_fine_tuning_a_model_with_its_channels_first_and_then_its_result(folders, fashion, tmp_path):
    torch.manual_seed(0)
    blocks = [
        nn.Sequential(nn.Conv2d(a, b, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)) for a, b in [(1, 8), (8, 16)]
    ]
    model = nn.Sequential(*blocks, nn.Flatten(), nn.Linear(784, 32), nn.ReLU(), nn.Linear(32, 12))
    untrained = export(model, tmp_path / "untrained.onnx")
    x, y = (torch.from_numpy(part[:30000]) for part in read("train"))
    optimizer = torch.optim.Adam(model.parameters(), 5e-3)
    for images, labels in zip(x.split(64), y.split(64), strict=True):
        optimizer.zero_grad()
        nn.functional.cross_entropy(model((images - 0.3) / 0.4), labels).backward()
        optimizer.step()
    trained = export(model, tmp_path / "trained.onnx")

    def tune(name, path, *flags):
        call("image_classifier", "--data", folders[1], "--from", path, "--logdir", tmp_path / name, *flags)
        return served_accuracy(tmp_path / name, fashion)

    scaling = ["--mean", 0.3, "--stddev", 0.4]
    assert tune("tuned", trained, *scaling) > max(tune("fresh", untrained, *scaling), 0.75)
    assert tune("again", tmp_path / "tuned/model.onnx") > 0.75
    tune("inner", trained, "--features", "/1/1.2/MaxPool_output_0", "--steps", 1)
    for name, features in [("tuned", 32), ("again", 32), ("inner", 16)]:
        head = rf"sequential/dense/kernel +float32 +\[{features}, 10\]"
        assert re.search(head, call("gradweave", "checkpoint", tmp_path / name))
    with pytest.raises(Refusal, match="one for each of the model's 1 channels"):
        tune("wrong", trained, "--mean", 1, 2, 3)


def test_the_demo_refuses_a_folder_without_classes(folders, tmp_path):
    with pytest.raises(Refusal, match="has no subfolders"):
        call("image_classifier", "--data", folders[1] / "bag", "--logdir", tmp_path / "run")
    save(np.zeros((4, 4), "u1"), tmp_path / "one/only/1", 0)
    with pytest.raises(Refusal, match="needs at least 2 classes"):
        call("image_classifier", "--data", tmp_path / "one", "--logdir", tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_the_image_folder_example(folders, fashion, tmp_path):
    for number in range(6000, 7500):
        save(fashion[0][number], tmp_path / NAMES[fashion[1][number]] / str(number), number)
    assert accuracy(call("image_folder", tmp_path, folders[1])) > 0.7
    with pytest.raises(Refusal, match=r"half\.jpg': the JPEG is cut short"):
        call("image_folder", folders[0], folders[1])


def test_the_unet_example(fashion, tmp_path):
    (tmp_path / "masks").mkdir()
    for number, pixels in enumerate(fashion[0][:150]):
        save(pixels, tmp_path / "pictures" / str(number), number % 6)
        Image.fromarray((pixels > 20).astype("u1")).save(tmp_path / f"masks/{number}.png")
    assert float(call("unet", tmp_path / "pictures", tmp_path / "masks", 2).removeprefix("IoU: ")) > 0.85


def test_the_gpt_example_goes_on_with_the_sentence_that_it_has_learnt(tmp_path):
    sentence = "the quick brown fox jumps over a lazy dog; "
    (tmp_path / "text.txt").write_text(sentence * 200)
    output = call("gpt", tmp_path / "text.txt", 0, 80)
    assert accuracy(output) > 0.95
    assert (sentence * 2)[:64] in output.splitlines()
