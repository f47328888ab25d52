"""Recordings that are cut off or damaged."""

import random
import re
from contextlib import suppress
from fractions import Fraction

import av
import pytest

from realweather import RealWeatherError
from realweather.data.sources.video import VideoClip
from realweather.inference.files.running import restore_path
from realweather.media.video.io import read_frames
from tests.media.samples import make_video, restorer, sound, times_of

FRAMES = 50
RECORDINGS = {
    "a.mp4": {"container_options": {"movflags": "faststart"}, "extras": [sound(seconds=2)]},
    "fragments.mp4": {"container_options": {"movflags": "frag_keyframe+empty_moov"}, "extras": [sound(seconds=2)]},
    "a.mov": {"codec": "mpeg4", "container_options": {"movflags": "faststart"}},
    "a.mkv": {"container_options": {"cluster_time_limit": "300"}, "extras": [sound(seconds=2)]},
    "a.webm": {"codec": "libvpx"},
    "a.ts": {"extras": [sound(seconds=2)]},
    "hevc.m2ts": {"codec": "libx265"},
    "a.avi": {
        "codec": "mjpeg",
        "pix_fmt": "yuvj420p",
        "color_range": 2,
        "extras": [sound("pcm_alaw", seconds=2, rate=8000)],
    },
    "h264.avi": {},
    "a.flv": {"extras": [sound(seconds=2)]},
    "a.wmv": {"codec": "wmv2", "container_options": {"packet_size": "256"}},
    "a.mpg": {"codec": "mpeg2video", "container_options": {"packetsize": "256"}},
}


@pytest.fixture(scope="module")
def recordings(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recordings")
    times = range(0, 40 * FRAMES, 40)
    return {name: make_video(folder / name, times, gop_size=12, **how) for name, how in RECORDINGS.items()}


def run(source, output):
    return restore_path(source, output, lambda kind: restorer().stream).damaged


def video_packets(path):
    with av.open(str(path)) as container:
        return [(packet.pos, packet.size) for packet in container.demux(video=0) if packet.size]


def decodable(path):
    """The times of the frames that FFmpeg gives when it is simply asked for them."""
    times = []
    with suppress(av.FFmpegError, IndexError), av.open(str(path)) as container:
        if (codec := container.streams.video[0].codec_context) is None:
            return times
        codec.thread_type = "NONE"
        for packet in container.demux(video=0):
            with suppress(av.FFmpegError):
                times += [frame.time for frame in packet.decode()]
    return times


def sound_of(path):
    with av.open(str(path)) as container:
        return {bytes(p): float(p.pts * p.time_base) for p in container.demux(audio=0) if p.size}


def copy_of(path, folder, change):
    (copy := folder / path.name).write_bytes(change(path.read_bytes()))
    return copy


def zeroed(start, length):
    return lambda data: (data[:start] + bytes(length) + data[start + length :])[: len(data)]


def assert_refused_for_training_and_scoring(path):
    for read in (read_frames, lambda path: VideoClip("clip", path)):
        with pytest.raises(RealWeatherError, match=re.escape(f"{path}: ")):
            list(read(path))


@pytest.mark.parametrize("name", RECORDINGS)
def test_an_intact_recording_has_nothing_to_report(recordings, tmp_path, name):
    assert run(recordings[name], tmp_path / "out.mkv") == []
    assert len(times_of(tmp_path / "out.mkv")) == len(list(read_frames(recordings[name]))) == FRAMES


@pytest.mark.parametrize(("name", "padding"), [*((name, 0) for name in RECORDINGS), ("a.ts", 188 * 50)])
def test_a_cut_recording_gives_what_is_left(recordings, tmp_path, caplog, name, padding):
    position = next(pos for pos, _ in video_packets(recordings[name])[30:] if pos is not None)
    cut = position + (188 if padding else 41)
    source = copy_of(recordings[name], tmp_path, lambda data: data[:cut] + bytes(padding))
    (report,) = run(source, tmp_path / "out.mkv")
    assert FRAMES > len(times_of(tmp_path / "out.mkv")) >= len(decodable(source)) > 10
    assert re.fullmatch(rf"{re.escape(str(source))}: .*(cut off after|at) 0:0[01]\.\d\d", report)
    assert caplog.messages == [report]
    assert_refused_for_training_and_scoring(source)


@pytest.mark.parametrize("with_header", [False, True])
def test_a_lost_frame_leaves_the_others_and_the_sound_in_place(recordings, tmp_path, with_header):
    position, size = video_packets(recordings["a.avi"])[20]
    source = copy_of(recordings["a.avi"], tmp_path, zeroed(position - 8 * with_header, size))
    assert run(source, tmp_path / "out.mkv") == [f"{source}: 1 frame missing at 0:00.80"]
    assert times_of(tmp_path / "out.mkv") == [Fraction(index, 25) for index in range(FRAMES) if index != 20]
    assert b"".join(sound_of(tmp_path / "out.mkv")) == b"".join(sound_of(recordings["a.avi"]))
    assert_refused_for_training_and_scoring(source)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts", "a.flv"])
def test_a_bad_sector_costs_only_the_frames_near_it(recordings, tmp_path, name):
    source = copy_of(recordings[name], tmp_path, zeroed(video_packets(recordings[name])[20][0], 1024))
    output = tmp_path / f"out{source.suffix}"
    (report,) = run(source, output)
    assert re.search(r"frames? missing at 0:00\.[6-9]", report)
    before, after = times_of(recordings[name]), times_of(output)
    assert len(after) >= len(decodable(source))
    assert (after[:15], after[-12:]) == (before[:15], before[-12:])
    last_sound, time = list(sound_of(recordings[name]).items())[-2]
    assert sound_of(output)[last_sound] == pytest.approx(time, abs=0.001)
    assert_refused_for_training_and_scoring(source)


def test_hevc_frames_that_lack_a_reference_are_kept(recordings, tmp_path):
    packets = video_packets(recordings["hevc.m2ts"])
    source = copy_of(recordings["hevc.m2ts"], tmp_path, zeroed(packets[13][0], packets[14][0] - packets[13][0]))
    (report,) = run(source, tmp_path / "out.mp4")
    assert len(times_of(tmp_path / "out.mp4")) == FRAMES - 1 > len(decodable(source))
    assert "1 frame missing" in report
    assert "frames flawed" in report


def test_one_wild_timestamp_does_not_move_the_rest(tmp_path):
    source = make_video(tmp_path / "in.flv", codec="flv")
    data = bytearray(source.read_bytes())
    data[video_packets(source)[4][0] + 4] = 99  # The top byte of the tag's time.
    source.write_bytes(data)
    assert decodable(source)[4] > 6000
    run(source, tmp_path / "out.mp4")
    assert times_of(tmp_path / "out.mp4") == [Fraction(index, 25) for index in range(10)]


def test_a_file_with_nothing_readable_is_an_error(recordings, tmp_path):
    source = copy_of(recordings["a.mp4"], tmp_path, zeroed(video_packets(recordings["a.mp4"])[0][0], 10**6))
    with pytest.raises(RealWeatherError, match=r"a\.mp4: has no frames that can be decoded"):
        run(source, tmp_path / "out.mp4")
    assert list(tmp_path.iterdir()) == [source]


def spoil(data, rng):
    start, length = rng.randrange(len(data)), rng.choice([1, 16, 512, 2048])
    kind = rng.choice(["cut", "padded", "zeroed", "noise"])
    if kind in ("cut", "padded"):
        # A stream that ends between two of its packets looks just like a shorter one.
        return data[: start | 1] + bytes((len(data) - start) * (kind == "padded"))
    filling = rng.randbytes(length) if kind == "noise" else bytes(length)
    return (data[:start] + filling + data[start + length :])[: len(data)]


def check_spoiled(path, folder, seed):
    rng = random.Random(f"{path.name} {seed}")
    source = copy_of(path, folder, lambda data: spoil(data, rng))
    output = folder / f"{seed}{rng.choice([path.suffix, '.mkv'])}"
    try:
        reports = restore_path(source, output, lambda kind: restorer().stream, drop_tracks=True).damaged
    except RealWeatherError as error:
        assert re.fullmatch(rf"{re.escape(str(source))}: .+", str(error))
        assert not output.exists()
        assert not decodable(source) or "jump back" in str(error)
    else:
        frames = len(decodable(output))
        assert frames >= max(1, len(decodable(source)))
        assert reports or frames >= FRAMES
    assert not list(folder.glob(".*"))


@pytest.mark.parametrize("name", RECORDINGS)
def test_any_damage_gives_frames_and_a_report_or_one_error(recordings, tmp_path, name):
    for seed in range(10):
        check_spoiled(recordings[name], tmp_path, seed)


def test_listening_to_ffmpeg_does_not_disturb_the_encoders_thread(tmp_path, capfd):
    source = make_video(tmp_path / "in.ts", range(0, 24_000, 40), size=(16, 16))
    assert run(source, tmp_path / "out.mp4") == []
    assert capfd.readouterr().err == ""
