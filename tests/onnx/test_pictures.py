"""PNG and JPEG files as Pillow writes them, against what Pillow reads. torchvision brings Pillow along."""

import numpy as np
import pytest
from PIL import Image, ImageOps, PngImagePlugin
from running import Refusal, call


@pytest.fixture
def read(tmp_path):
    def ours(*paths, channels=3, size=(0, 0), fit="stretch"):
        call("picture_driver", tmp_path / "out.npy", channels, *size, fit, *paths)
        return np.load(tmp_path / "out.npy")

    return ours


def scene(height=23, width=37):
    """RGBA that is smooth, and like itself under no turn or flip."""
    coarse = np.random.default_rng(0).integers(0, 256, (4, 5, 5), np.uint8)
    return Image.merge(
        "RGBA", [Image.fromarray(band).resize((width, height), Image.BICUBIC) for band in coarse]
    )


def on_white(image):
    return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))


def assert_same(actual, image, levels):
    expected = np.atleast_3d(np.asarray(image)).astype("f4")
    np.testing.assert_allclose(actual * 255, expected, atol=levels + 1e-3, rtol=0, strict=True)


KINDS = [
    *[("PNG", mode, {}) for mode in ("1", "L", "LA", "P", "RGB", "RGBA")],
    ("PNG", "P", {"bits": 2}),
    ("PNG", "L", {"transparency": 100}),
    *[("JPEG", mode, {}) for mode in ("L", "RGB", "CMYK")],
    ("JPEG", "RGB", {"progressive": True}),
    ("JPEG", "CMYK", {"progressive": True}),
    ("JPEG", "RGB", {"subsampling": 0, "restart_marker_blocks": 2, "icc_profile": bytes(70000)}),
    ("JPEG", "RGB", {"keep_rgb": True}),
    ("MPO", "RGB", {"save_all": True, "append_images": [Image.new("RGB", (9, 9))]}),
]


@pytest.mark.parametrize(("kind", "mode", "options"), KINDS)
def test_each_kind_of_file_under_a_wrong_name(read, tmp_path, kind, mode, options):
    path = tmp_path / ("a.jpg" if kind == "PNG" else "a.png")
    if mode == "P":
        image = scene().quantize(2 ** options.get("bits", 8))
    else:
        image = (
            Image.frombytes(mode, scene().size, scene().tobytes())
            if mode == "CMYK"
            else scene().convert(mode)
        )
    image.save(path, kind, **options)
    theirs = Image.open(path)
    assert_same(read(path, channels=4), theirs.convert("RGBA"), mode == "CMYK")
    assert_same(read(path), on_white(theirs).convert("RGB"), 1)
    assert_same(read(path, channels=1), on_white(theirs).convert("L"), 1)


def test_sixteen_bits_keep_their_precision(read, tmp_path):
    values = np.random.default_rng(0).integers(0, 4096, (8, 6), np.uint16)
    Image.fromarray(values).save(tmp_path / "a.png")
    np.testing.assert_allclose(read(tmp_path / "a.png") * 65535, np.dstack([values] * 3), atol=0.01)
    expected = Image.fromarray(values.astype("f4")).resize((4, 5), Image.BILINEAR)
    np.testing.assert_allclose(read(tmp_path / "a.png", size=(5, 4))[..., 0] * 65535, expected, atol=0.51)


@pytest.mark.parametrize("name", ["a.jpg", "a.png"])
@pytest.mark.parametrize("orientation", range(10))
def test_exif_turns_a_picture_upright(read, tmp_path, name, orientation):
    exif = Image.Exif()
    exif.endian = "<>"[orientation % 2]
    exif.update({0x10F: "a camera", 0x112: orientation})
    scene().convert("RGB").save(tmp_path / name, exif=exif)
    upright = ImageOps.exif_transpose(Image.open(tmp_path / name))
    assert_same(read(tmp_path / name), upright, 0)
    assert_same(read(tmp_path / name, size=(9, 14)), upright.resize((14, 9), Image.BILINEAR), 1)


@pytest.mark.parametrize("size", [(1, 1), (7, 50), (60, 11), (23, 36)])
def test_resizing_and_cropping(read, tmp_path, size):
    image = Image.fromarray(np.random.default_rng(0).integers(0, 256, (23, 37, 3), np.uint8))
    image.save(tmp_path / "a.png")
    assert_same(read(tmp_path / "a.png", size=size), image.resize(size[::-1], Image.BILINEAR), 1)
    assert_same(
        read(tmp_path / "a.png", size=size, fit="crop"), ImageOps.fit(image, size[::-1], Image.BILINEAR), 1
    )


@pytest.mark.parametrize("size", [(20, 30), (45, 60), (90, 100)])
def test_a_large_jpeg_that_is_decoded_at_a_smaller_scale(read, tmp_path, size):
    scene(403, 611).convert("RGB").save(tmp_path / "a.jpg", quality=95)
    expected = Image.open(tmp_path / "a.jpg").resize(size[::-1], Image.BILINEAR)
    assert_same(read(tmp_path / "a.jpg", size=size), expected, 4)


def test_what_costs_no_pixels_is_passed_over(read, tmp_path):
    scene().convert("RGB").save(tmp_path / "a.jpg")
    good = (tmp_path / "a.jpg").read_bytes()
    (tmp_path / "b.jpg").write_bytes(good.replace(b"\xff\xda", b"\0\1\2\xff\xda", 1) + b"a trailer")
    np.testing.assert_array_equal(read(tmp_path / "b.jpg"), read(tmp_path / "a.jpg"))
    notes = PngImagePlugin.PngInfo()
    notes.add_text("comment", "a" * 20_000_000, zip=True)
    scene().save(tmp_path / "a.png", pnginfo=notes, icc_profile=b"not a profile")
    assert_same(read(tmp_path / "a.png", channels=4), scene(), 0)


@pytest.mark.parametrize(("kind", "options"), [("PNG", {}), ("JPEG", {}), ("JPEG", {"progressive": True})])
def test_a_file_that_is_cut_short_is_named(read, tmp_path, kind, options):
    scene().convert("RGB").save(tmp_path / "whole", kind, **options)
    whole = (tmp_path / "whole").read_bytes()
    for length in [30, len(whole) // 2, len(whole) - 20]:
        (tmp_path / "part").write_bytes(whole[:length])
        with pytest.raises(Refusal, match=f"part': the {kind} is cut short"):
            read(tmp_path / "part")


def test_a_jpeg_that_announces_too_many_pixels_is_refused(read, tmp_path):
    scene().convert("RGB").save(tmp_path / "a.jpg", progressive=True)
    huge = (tmp_path / "a.jpg").read_bytes().replace(b"\x08\0\x17\0\x25", b"\x08\xea\x60\xea\x60")
    (tmp_path / "a.jpg").write_bytes(huge)
    with pytest.raises(Refusal, match="60000 x 60000 pixels, which is more than max_pixels"):
        read(tmp_path / "a.jpg", size=(8, 8))


@pytest.mark.parametrize("kind", ["GIF", "BMP", "TIFF", "WebP"])
def test_another_format_is_named(read, tmp_path, kind):
    scene().save(tmp_path / "a.jpg", kind)
    with pytest.raises(Refusal, match=f"in the format {kind}; convert it"):
        read(tmp_path / "a.jpg")


def test_masks_keep_their_class_numbers(read, tmp_path):
    pictures, masks = tmp_path / "pictures", tmp_path / "masks"
    pictures.mkdir()
    masks.mkdir()
    scene().convert("RGB").save(pictures / "a.jpg")
    classes = np.random.default_rng(0).integers(0, 3, (23, 37), np.uint8)
    colours = np.uint8([[0, 0, 0], [255, 0, 0], [0, 0, 255]])

    def check(image, expected, *values, **options):
        image.save(masks / "a.png", **options)
        np.testing.assert_array_equal(read(pictures, masks, *values), [expected])
        smaller = Image.fromarray(expected.astype("i4")).resize((13, 9), Image.NEAREST)
        np.testing.assert_array_equal(read(pictures, masks, *values, size=(9, 13)), [np.asarray(smaller)])

    with_palette = Image.fromarray(classes)
    with_palette.putpalette(colours.tobytes())
    check(with_palette, classes, bits=2, transparency=0)
    check(Image.fromarray(classes), classes)
    check(Image.fromarray(classes).convert("RGBA"), classes)
    check(Image.fromarray(classes > 0), classes > 0)
    check(Image.fromarray(classes.astype("u2") * 300), classes.astype("u2") * 300)
    check(Image.fromarray(classes * 100).convert("RGB"), 2 - classes, 200, 100, 0)
    check(Image.fromarray(colours[classes]), classes, 0, 0xFF0000, 0x0000FF)
    with pytest.raises(
        Refusal, match=r"a\.png': it holds the colour 0x\w{6}, which mask_values does not list"
    ):
        read(pictures, masks)
    Image.fromarray(np.dstack([0 * classes] * 3 + [100 * classes])).save(masks / "a.png")
    with pytest.raises(Refusal, match="only its transparency varies"):
        read(pictures, masks)
    Image.fromarray(classes).save(masks / "a.png", "JPEG")
    with pytest.raises(Refusal, match="save masks as PNG"):
        read(pictures, masks)
