"""What a restored video keeps of its pictures."""

import gc
import struct
from fractions import Fraction

import av
import numpy as np
import psutil
import pytest
from av.codec.context import Flags
from PIL import Image

from realweather import RealWeatherError
from realweather.media.video.io import frame_to_rgb, read_frames, write_frames
from tests.media.samples import decoded, invert, make_video, picture, psnr, restore, rgb_of, sound, times_of

UNEVEN = [120, 153, 187, 300, 301, 350, 1900, 1933, 1950]


def colour_tags(path):
    frame = decoded(path)[0]
    return frame.colorspace, frame.color_range, frame.color_primaries, frame.color_trc


def assert_same_pictures(source, output, decibels=38):
    before, after = rgb_of(source), rgb_of(output)
    assert after.shape == before.shape
    assert np.abs((after - before).mean((0, 1, 2))).max() < 1
    assert psnr(before, after) > decibels


@pytest.mark.parametrize(
    ("before", "after"),
    [("mp4", "mp4"), ("mkv", "mkv"), ("mkv", "MOV"), ("mp4", "webm"), ("mp4", "ts"), ("ts", "mp4"), ("flv", "flv")],
)
def test_every_timestamp_is_kept(tmp_path, caplog, before, after):
    source = make_video(tmp_path / f"in.{before}", UNEVEN)
    output = restore(source, tmp_path / f"out.{after}")
    assert not caplog.text  # Its gaps are no damage.
    assert len(times_of(source)) == len(UNEVEN)
    assert times_of(output) == times_of(source)
    assert_same_pictures(source, output)


@pytest.mark.parametrize("suffix", ["mp4", "mkv"])
def test_the_lead_in_of_aac_does_not_shift_the_pictures(tmp_path, suffix):
    source = make_video(tmp_path / "in.mp4", extras=[sound()])
    assert times_of(restore(source, tmp_path / f"out.{suffix}")) == [Fraction(index, 25) for index in range(10)]


def test_a_clip_trimmed_by_an_edit_list_stays_trimmed(tmp_path):
    source = make_video(tmp_path / "in.mov", range(-120, 280, 40))
    assert len(times_of(source)) == 7
    assert times_of(restore(source, tmp_path / "out.mov")) == times_of(source)


@pytest.mark.parametrize(
    ("name", "codec"),
    [("a.avi", "mpeg4"), ("a.avi", "libx264"), ("a.wmv", "wmv2"), ("a.mpg", "mpeg2video"), ("a.m2ts", "libx264")],
)
def test_older_containers(tmp_path, name, codec):
    source = make_video(tmp_path / name, codec=codec)
    output = restore(source, tmp_path / "out" / name)
    assert np.diff(times_of(output)).tolist() == [Fraction(1, 25)] * 9
    assert_same_pictures(source, output, 35)


def test_a_raw_stream_without_timestamps_gets_even_ones(tmp_path):
    source = make_video(tmp_path / "in.h264")
    assert times_of(restore(source, tmp_path / "out.mp4")) == [Fraction(index, 25) for index in range(10)]


def test_a_live_recording_without_length_or_frame_count(tmp_path):
    source = make_video(tmp_path / "in.webm", codec="libvpx", container_options={"live": "1"})
    with av.open(str(source)) as container:
        assert not container.duration
    assert times_of(restore(source, tmp_path / "out.webm")) == times_of(source)


@pytest.mark.parametrize(("matrix", "color_range"), [(1, 1), (1, 2), (5, 2), (6, 1), (9, 1), (2, 1)])
def test_colour_matrix_and_range(tmp_path, matrix, color_range):
    tags = {"colorspace": matrix, "color_range": color_range, "color_primaries": 12, "color_trc": 13}
    source = make_video(tmp_path / "in.mp4", **tags)
    output = restore(source, tmp_path / "out.mp4")
    assert colour_tags(output) == (matrix, color_range, 12, 13)
    assert_same_pictures(source, output)
    assert psnr(next(read_frames(source)), picture()) > 37


@pytest.mark.parametrize("pix_fmt", ["yuv420p", "yuv422p", "yuv444p", "yuv420p10le"])
@pytest.mark.parametrize("color_range", [1, 2])
@pytest.mark.parametrize("interlaced", [False, True])
def test_colour_conversion_alone_returns_the_samples(tmp_path, pix_fmt, color_range, interlaced):
    options = {"x264-params": "tff=1"} if interlaced else None
    source = make_video(tmp_path / "in.mp4", [0, 40], pix_fmt=pix_fmt, color_range=color_range, options=options)
    output = restore(source, tmp_path / "out.mkv", crf=0)
    error = rgb_of(output) - rgb_of(source)
    assert np.abs(error.mean((0, 1, 2))).max() < 0.05
    assert error.std() < 0.25


def test_untagged_hd_is_read_as_players_show_it(tmp_path):
    frame = av.VideoFrame.from_ndarray(np.full((720, 1280, 3), (200, 40, 60), np.uint8))
    frame = frame.reformat(format="yuv420p", dst_colorspace="itu709")
    frame.colorspace = 2
    assert frame_to_rgb(frame)[0, 0].tolist() == pytest.approx((200, 40, 60), abs=1)


def test_a_phone_clip_in_hdr(tmp_path):
    hdr = "master-display=G(13250,34500)B(7500,3000)R(34000,16000)WP(15635,16450)L(10000000,50):max-cll=1000,400"
    source = make_video(
        tmp_path / "IMG_0001.MOV",
        size=(64, 96),
        codec="libx265",
        pix_fmt="yuv420p10le",
        options={"x265-params": f"log-level=none:{hdr}"},
        rotation=(-90,),
        extras=[sound()],
        **{"colorspace": 9, "color_primaries": 9, "color_trc": 16, "color_range": 1},
    )
    output = restore(source, tmp_path / "out.mov")
    before, after = decoded(source)[0], decoded(output)[0]
    assert (after.format.name, after.rotation, colour_tags(output)) == ("yuv420p10le", -90, (9, 1, 9, 16))
    for key in ("MASTERING_DISPLAY_METADATA", "CONTENT_LIGHT_LEVEL"):
        assert bytes(after.side_data[key]) == bytes(before.side_data[key])
    with av.open(str(output)) as container:
        assert container.streams.video[0].codec_context.codec_tag == "hvc1"
    assert times_of(output) == times_of(source)
    assert_same_pictures(source, output)


def test_ten_bits_pass_through_the_network_whole(tmp_path):
    ramp = np.broadcast_to(np.linspace(20_000, 30_000, 256, dtype=np.uint16)[None, :, None], (16, 256, 3))
    write_frames(tmp_path / "in.mkv", [ramp] * 2)
    before = decoded(tmp_path / "in.mkv")[0].to_ndarray()
    assert (before % 4).any()
    after = decoded(restore(tmp_path / "in.mkv", tmp_path / "out.mkv", crf=0))[0].to_ndarray()
    assert np.array_equal(after, before)


@pytest.mark.parametrize(
    ("size", "codec", "pix_fmt", "written"),
    [
        ((45, 63), "libvpx-vp9", "yuv420p", "yuv444p"),
        ((1, 1), "ffv1", "yuv444p", "yuv444p"),
        ((48, 64), "prores", "yuv422p10le", "yuv422p10le"),
        ((48, 64), "ffv1", "bgr0", "yuv444p"),
        ((48, 64), "ffv1", "gray", "yuvj420p"),
        ((48, 64), "mjpeg", "yuvj422p", "yuvj422p"),
    ],
)
def test_odd_sizes_and_other_layouts(tmp_path, size, codec, pix_fmt, written):
    settings = {"color_range": 2} if "yuvj" in pix_fmt else {}
    source = make_video(tmp_path / "in.mkv", size=size, codec=codec, pix_fmt=pix_fmt, **settings)
    output = restore(source, tmp_path / "out.mkv", crf=4)
    assert decoded(output)[0].format.name == written
    assert_same_pictures(source, output)


@pytest.mark.parametrize("rotation", [(90,), (180,), (-90,), (0, True), (90, True), (90, False, True)])
def test_rotation_is_kept_and_the_network_sees_upright_frames(tmp_path, rotation):
    def darken_top(frames):
        frames = frames.clone()
        frames[..., :8, :] = 0
        return frames

    degrees, mirrored, flipped = (*rotation, False, False)[:3]
    upright = np.rot90(picture(), degrees // 90)[:: -1 if flipped else 1, :: -1 if mirrored else 1]
    source = make_video(tmp_path / "in.mp4", rotation=rotation)
    assert psnr(next(read_frames(source)), upright) > 37
    output = restore(source, tmp_path / "out.mp4", darken_top)
    matrices = [struct.unpack("9i", decoded(path)[0].side_data["DISPLAYMATRIX"]) for path in (source, output)]
    assert matrices[0] == matrices[1]
    result = next(read_frames(output))
    assert result[:6].mean() < 3
    assert psnr(result[10:], upright[10:]) > 34


@pytest.mark.parametrize("suffix", ["mkv", "webm", "ts"])
def test_a_turned_clip_shows_upright_in_any_container(tmp_path, suffix):
    source = make_video(tmp_path / "in.mp4", rotation=(90,))
    assert psnr(next(read_frames(restore(source, tmp_path / f"out.{suffix}"))), np.rot90(picture())) > 34


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "ts"])
def test_interlaced_with_wide_pixels(tmp_path, suffix):
    settings = {"flags": Flags.interlaced_dct | Flags.global_header, "sample_aspect_ratio": Fraction(4, 3)}
    source = make_video(tmp_path / "in.mp4", options={"x264-params": "tff=1"}, **settings)
    output = restore(source, tmp_path / f"out.{suffix}")
    assert all(frame.interlaced_frame for frame in decoded(source) + decoded(output))
    with av.open(str(output)) as container:
        assert container.streams.video[0].sample_aspect_ratio == Fraction(4, 3)
    assert times_of(output) == times_of(source)
    assert_same_pictures(source, output, 35)


def test_what_the_output_cannot_keep_is_said(tmp_path, caplog):
    source = make_video(tmp_path / "in.mp4", UNEVEN, sample_aspect_ratio=Fraction(4, 3))
    restore(source, tmp_path / "out.webm")
    assert "out.webm: will not keep the pixel aspect" in caplog.text
    assert len(decoded(restore(source, tmp_path / "out.avi"))) == len(UNEVEN)
    assert "out.avi: will not keep uneven timestamps" in caplog.text


def test_each_frame_is_the_networks_answer_to_that_frame(tmp_path):
    source = make_video(tmp_path / "in.mp4", range(0, 4000, 40))
    output = restore(source, tmp_path / "out.mp4", invert, side_by_side=tmp_path / "both.mp4")
    before = rgb_of(source)
    assert psnr(rgb_of(output), 255 - before) > 36
    assert psnr(rgb_of(tmp_path / "both.mp4"), np.concatenate([before, 255 - before], axis=2)) > 33
    assert times_of(tmp_path / "both.mp4") == times_of(source)


@pytest.mark.parametrize("suffix", ["gif", "png"])
def test_an_animation_becomes_a_video(tmp_path, suffix):
    first, *rest = (Image.fromarray(picture(shift=index)) for index in range(3))
    first.save(source := tmp_path / f"in.{suffix}", save_all=True, append_images=rest, duration=[100, 300, 100])
    with pytest.raises(RealWeatherError, match=r"an animation.*give a video as the output"):
        restore(source, tmp_path / "out.png")
    assert times_of(restore(source, tmp_path / "out.mp4")) == [0, Fraction(1, 10), Fraction(4, 10)]


@pytest.mark.parametrize("contents", [b"", b"Not a video at all.\n" * 50, b"ffconcat version 1.0\nfile real.mp4\n"])
def test_other_files_are_not_videos(tmp_path, contents):
    make_video(tmp_path / "real.mp4")
    (tmp_path / "in.mp4").write_bytes(contents)
    with pytest.raises(RealWeatherError, match=r"in\.mp4: not a video"):
        restore(tmp_path / "in.mp4", tmp_path / "out.mp4")


def test_data_that_a_phone_appends_is_not_truncation(tmp_path):
    source = make_video(tmp_path / "in.mp4")
    source.write_bytes(source.read_bytes() + b"Some maker's own trailer")
    assert len(list(read_frames(source))) == 10


def test_an_unfinished_read_leaves_no_decoder_threads(tmp_path):
    def threads():
        return {thread.id for thread in psutil.Process().threads()}

    source = make_video(tmp_path / "in.mp4")
    list(read_frames(source))  # Starts the libraries' lasting threads.
    before = threads()
    gc.disable()
    try:
        next(read_frames(source))
        assert threads() <= before
    finally:
        gc.enable()


def test_written_frames_read_back(tmp_path):
    frames = [picture(47, 65, shift) for shift in range(4)]
    write_frames(tmp_path / "clip.mp4", frames, 30000 / 1001)
    assert times_of(tmp_path / "clip.mp4") == [Fraction(1001 * index, 30000) for index in range(4)]
    assert psnr(list(read_frames(tmp_path / "clip.mp4")), np.stack(frames)) > 36
    with pytest.raises(RealWeatherError, match="one size"):
        write_frames(tmp_path / "mixed.mp4", [picture(), picture(32, 32)])
    assert [path.name for path in tmp_path.iterdir()] == ["clip.mp4"]


def make_flat_video(path, samples, bits=8, rotation=None):
    """Lossless 4:4:4, with a band of each (Y, U, V)."""
    planes = np.repeat(np.array(samples).T[:, :, None], 16, axis=1).repeat(64, axis=2) << (bits - 8)
    layout, dtype = ("yuv444p", np.uint8) if bits == 8 else ("yuv444p10le", np.uint16)
    with av.open(str(path), "w") as container:
        stream = container.add_stream("ffv1", 25, pix_fmt=layout, width=64, height=planes.shape[1])
        stream.set_display_rotation(rotation or 0)
        frame = av.VideoFrame(64, planes.shape[1], layout)
        for plane, values in zip(frame.planes, planes, strict=True):
            plane.update(values.astype(dtype).tobytes())
        container.mux(stream.encode(frame) + stream.encode())
    return path


@pytest.mark.parametrize(
    ("bits", "rotation", "suffix"), [(8, 0, "mp4"), (10, 0, "mkv"), (8, 180, "ts"), (10, 90, "ts")]
)
def test_samples_that_rgb_cannot_express_survive(tmp_path, bits, rotation, suffix):
    def bands(path):
        frame = decoded(path)[0]
        dtype = np.uint8 if bits == 8 else np.uint16
        planes = np.stack([np.asarray(plane).view(dtype).reshape(64, -1)[:, :64] for plane in frame.planes], axis=2)
        return np.rot90(planes, -rotation // 90)[8::16, 32] / 2 ** (bits - 8)

    samples = np.array([(250, 128, 128), (4, 128, 128), (200, 30, 240), (120, 110, 140)])
    source = make_flat_video(tmp_path / "in.mkv", samples, bits, rotation)
    assert np.array_equal(bands(restore(source, tmp_path / f"same.{suffix}", crf=0)), samples)
    darker = bands(restore(source, tmp_path / f"darker.{suffix}", lambda rgb: (rgb - 20 / 219).clamp(min=0), crf=0))
    assert darker[[0, 1, 3]] == pytest.approx(np.array([(230, 128, 128), (4, 128, 128), (100, 110, 140)]), abs=1)


def with_crop_box(path, width, height, right, down):
    """Put a `clap` box into an MP4 whose index comes last. Its centre lies `right` and `down` of the picture's."""
    data, box = bytearray(path.read_bytes()), struct.pack(">I4s8i", 40, b"clap", width, 1, height, 1, right, 1, down, 1)
    at = data.rindex(b"moov")
    for parent in (b"moov", b"trak", b"mdia", b"minf", b"stbl", b"stsd", b"avc1"):
        at = data.index(parent, at)
        data[at - 4 : at] = (int.from_bytes(data[at - 4 : at]) + len(box)).to_bytes(4)
    at = data.index(b"avcC", at) - 4
    path.write_bytes(data[:at] + box + data[at:])
    return box


def test_a_crop_box_is_kept_or_named(tmp_path, caplog):
    source = make_video(tmp_path / "in.mp4")
    box = with_crop_box(source, 48, 40, 2, -1)
    for suffix in ("mov", "mkv", "webm"):
        back = restore(restore(source, tmp_path / f"out.{suffix}"), tmp_path / f"{suffix}.mp4")
        numbers = struct.unpack_from(">8i", back.read_bytes().partition(b"clap")[2])
        assert np.divide(numbers[::2], numbers[1::2]).tolist() == list(struct.unpack(">8i", box[8:])[::2])
        assert times_of(back) == times_of(source)
        assert_same_pictures(source, back, 35)
    assert "crop" not in "".join(message.partition(": ")[2] for message in caplog.messages)
    restore(source, tmp_path / "out.ts")
    assert "out.ts: will not keep the crop box" in caplog.text


def test_a_webms_transparency_is_named(tmp_path, caplog):
    source = make_video(tmp_path / "in.webm", codec="libvpx-vp9", pix_fmt="yuva420p", times=[0, 40])
    with av.open(str(restore(source, tmp_path / "out.webm"))) as container:
        assert "alpha_mode" not in container.streams.video[0].metadata
    assert "out.webm: will not keep the transparency" in caplog.text
