"""What a restored video keeps besides its pictures."""

from fractions import Fraction

import av
import numpy as np
import pytest

from realweather import RealWeatherError
from tests.media.samples import (
    COVER,
    chapters,
    cover,
    data_track,
    make_video,
    psnr,
    restore,
    rgb_of,
    sound,
    subtitles,
    times_of,
)


def tracks(path, kind):
    """Each track's language, flags and timed packets."""
    with av.open(str(path)) as container:
        packets = [packet for packet in container.demux() if any(bytes(packet))]  # MP4 fills gaps with blanks.
        return [
            (
                stream.language,
                stream.disposition,
                [(round(p.pts * p.time_base, 3), bytes(p)) for p in packets if p.stream is stream],
            )
            for stream in container.streams
            if stream.type == kind
        ]


def never_called(frames):
    raise AssertionError("the network ran")


@pytest.mark.parametrize(("suffix", "text"), [("mkv", "subrip"), ("mp4", "mov_text"), ("mov", "mov_text")])
def test_sound_subtitles_chapters_and_title(tmp_path, caplog, suffix, text):
    extras = [sound(seconds=2), sound("ac3", "eng"), subtitles(text), chapters]
    source = make_video(tmp_path / f"in.{suffix}", extras=extras)
    output = restore(source, tmp_path / f"out.{suffix}")
    assert [language for language, *_ in tracks(output, "audio")] == ["fin", "eng"]
    assert any(line.endswith("Schön".encode()) for _, line in tracks(output, "subtitle")[0][2])
    for kind in ("audio", "subtitle"):
        assert tracks(output, kind) == tracks(source, kind)
    with av.open(str(source)) as before, av.open(str(output)) as after:
        marks = [(mark["metadata"]["title"], float(mark["start"] * mark["time_base"])) for mark in after.chapters()]
        assert marks == [("Drizzle", 0), ("Storm", 0.2)]
        assert after.metadata["title"] == "雨の日"
        assert len(after.streams) == len(before.streams)
    assert times_of(output) == times_of(source)
    assert not caplog.text


@pytest.mark.parametrize(("before", "after"), [("mp4", "mkv"), ("mkv", "mp4"), ("ts", "mp4"), ("mp4", "ts")])
def test_sound_stays_in_step_in_another_container(tmp_path, before, after):
    def start_of_last_sound(path):
        with av.open(str(path)) as container:
            return list(container.decode(audio=0))[-1].time - float(times_of(path)[0])

    source = make_video(tmp_path / f"in.{before}", extras=[sound()])
    output = restore(source, tmp_path / f"out.{after}")
    assert start_of_last_sound(output) == pytest.approx(start_of_last_sound(source), abs=0.001)


@pytest.mark.parametrize(("before", "after"), [("mp4", "mp4"), ("mkv", "mkv"), ("mp4", "mkv"), ("mkv", "mp4")])
def test_cover_art(tmp_path, before, after):
    output = restore(make_video(tmp_path / f"in.{before}", extras=[sound(), cover]), tmp_path / f"out.{after}")
    with av.open(str(output)) as container:
        art = container.streams.video[1]
        assert av.stream.Disposition.attached_pic in art.disposition
        assert bytes(next(container.demux(art))) == COVER
    assert len(times_of(output)) == 10


def test_attachments(tmp_path, caplog):
    def font(container):
        container.add_attachment("font.ttf", "font/ttf", b"glyphs")
        return []

    source = make_video(tmp_path / "in.mkv", extras=[sound(), font])
    with av.open(str(restore(source, tmp_path / "out.mkv"))) as container:
        assert [(file.name, file.data) for file in container.streams.attachments] == [("font.ttf", b"glyphs")]
    restore(source, tmp_path / "out.mp4")
    assert "will not keep attachment track 2 (font.ttf)" in caplog.text


def test_a_cameras_place_timecode_and_telemetry(tmp_path, caplog):
    place = {"com.apple.quicktime.location.ISO6709": "+60.17+024.94/", "creation_time": "2024-05-06T07:08:09.000000Z"}

    def tags(container):
        container.metadata.update(place)
        container.streams.video[0].metadata["timecode"] = "01:02:03:04"
        return []

    options = {"movflags": "use_metadata_tags"}
    source = make_video(tmp_path / "in.mp4", extras=[data_track, tags], container_options=options)
    output = restore(source, tmp_path / "out.mp4")
    assert tracks(output, "data") == tracks(source, "data")
    assert tracks(output, "data")[0][2][2][1] == b"telemetry 2"
    with av.open(str(output)) as container:
        assert all(set(container.metadata[key].split(";")) == {text} for key, text in place.items())
        assert container.streams.video[0].metadata["creation_time"] == place["creation_time"]
        assert container.streams.video[0].metadata["timecode"] == "01:02:03:04"
    assert not caplog.text
    assert len(times_of(restore(source, tmp_path / "out.mkv"))) == 10
    assert "will not keep data track 1 (bin_data)" in caplog.text


def test_a_phones_private_data_track_is_named_and_does_not_stop_the_run(tmp_path, caplog):
    source = make_video(tmp_path / "in.mp4", extras=[sound(), data_track])
    source.write_bytes(source.read_bytes().replace(b"gpmd", b"mebx"))
    assert tracks(restore(source, tmp_path / "out.mov"), "audio")
    assert "will not keep data track 2 (unknown codec)" in caplog.text


@pytest.mark.parametrize(
    ("extra", "suffix", "named"),
    [
        (subtitles(), "mp4", r"subtitle track 1 \(subrip\)"),
        (sound(), "webm", r"audio track 1 \(aac\)"),
        (sound("flac"), "ts", r"audio track 1 \(flac\)"),
        (sound("pcm_alaw"), "ts", r"audio track 1 \(pcm_alaw\)"),
        (sound("pcm_alaw"), "mp4", r"audio track 1 \(pcm_alaw\)"),
        (sound("flac"), "mov", r"audio track 1 \(flac\)"),
    ],
)
def test_a_track_that_does_not_fit_is_refused_before_starting(tmp_path, caplog, extra, suffix, named):
    source = make_video(tmp_path / ("in.mov" if "alaw" in named else "in.mkv"), extras=[extra])
    output = tmp_path / f"out.{suffix}"
    with pytest.raises(RealWeatherError, match=f"cannot hold {named}.*write a .mkv file, or pass --drop-tracks"):
        restore(source, output, never_called)
    assert list(tmp_path.iterdir()) == [source]
    with av.open(str(restore(source, output, drop_tracks=True))) as container:
        assert len(container.streams) == 1
    assert "will not keep" in caplog.text


def test_tags_that_are_not_utf8(tmp_path):
    source = make_video(tmp_path / "in.mkv", extras=[chapters])
    source.write_bytes(source.read_bytes().replace(b"Storm", b"St\xf6rm"))
    assert b"St\xf6rm" in restore(source, tmp_path / "out.mkv").read_bytes()


def test_a_file_with_only_sound_and_cover_art(tmp_path):
    with av.open(str(tmp_path / "song.mp4"), "w") as container:
        container.mux(sound()(container) + cover(container))
    with pytest.raises(RealWeatherError, match=r"song\.mp4: has no video track"):
        restore(tmp_path / "song.mp4", tmp_path / "out.mp4")


def samples_of(path):
    with av.open(str(path)) as container:
        return np.concatenate([frame.to_ndarray()[0] for frame in container.decode(audio=0)])


@pytest.mark.parametrize(
    ("codec", "suffix"),
    [
        *((codec, suffix) for codec in ("pcm_alaw", "adpcm_ima_wav") for suffix in ("mkv", "mov", "avi")),
        *(("pcm_mulaw", "mkv"), ("adpcm_ms", "mov"), ("mp2", "ts"), ("ac3", "m2ts"), ("mp2", "mpg")),
    ],
)
def test_the_sound_of_cctv_and_broadcasts_is_copied(tmp_path, caplog, codec, suffix):
    source = make_video(tmp_path / "in.avi", codec="mpeg4", extras=[sound(codec)])
    output = restore(source, tmp_path / f"it's [a|b] \\ 1:2.{suffix}")
    with av.open(str(output)) as container:
        assert container.streams.audio[0].codec_context.codec.canonical_name == codec
    assert np.array_equal(samples_of(output), samples_of(source))
    assert psnr(rgb_of(output), rgb_of(source)) > 35
    assert not caplog.text


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "flv", "ts"])
def test_a_clock_that_starts_late(tmp_path, suffix):
    source = make_video(tmp_path / "in.ts", range(5_000_200, 5_000_600, 40), extras=[sound(start=5000)])
    output = restore(source, tmp_path / f"out.{suffix}")
    with av.open(str(output)) as container:
        assert container.duration < 0.7 * av.time_base
    leads = [float(times_of(path)[0] - tracks(path, "audio")[0][2][0][0]) for path in (source, output)]
    assert leads[1] == pytest.approx(leads[0], abs=0.002)
    assert (times_of(output) == times_of(source)) if suffix == "ts" else times_of(output)[0] < 0.3


@pytest.mark.parametrize(("before", "after"), [("mp4", "mp4"), ("mkv", "mkv"), ("ts", "mkv")])
def test_a_part_with_its_sound(tmp_path, before, after):
    source = make_video(tmp_path / f"in.{before}", range(0, 4000, 40), gop_size=10, extras=[sound("ac3", seconds=4)])
    output = restore(source, tmp_path / f"out.{after}", start="0:02.5", duration=0.8, crf=0)
    assert times_of(output) == [Fraction(index, 25) for index in range(20)]
    assert np.array_equal(rgb_of(output), rgb_of(source)[63:83])
    origin = times_of(source)[63]
    wanted = [(time - origin, data) for time, data in tracks(source, "audio")[0][2] if 0 <= time - origin < 0.76]
    kept = tracks(output, "audio")[0][2]
    assert len(wanted) <= len(kept) <= len(wanted) + 2
    for (time, data), (wanted_time, wanted_data) in zip(kept, wanted, strict=False):
        assert (data, float(time)) == (wanted_data, pytest.approx(float(wanted_time), abs=0.002))


def test_a_part_cuts_uncompressed_sound_to_the_sample(tmp_path):
    source = make_video(tmp_path / "in.avi", codec="mpeg4", extras=[sound("pcm_alaw", rate=8000)])
    output = restore(source, tmp_path / "out.avi", start=0.12, duration=0.2)
    assert len(times_of(output)) == 5
    assert np.array_equal(samples_of(output), samples_of(source)[960:2560])


def test_a_parts_subtitles_chapters_and_cover(tmp_path):
    source = make_video(tmp_path / "in.mkv", extras=[subtitles(), chapters, cover])
    output = restore(source, tmp_path / "out.mkv", start=0.24)
    assert tracks(output, "subtitle")[0][2] == [(0, "Schön".encode())]
    with av.open(str(output)) as container:
        marks = [(mark["metadata"]["title"], mark["end"] * mark["time_base"]) for mark in container.chapters()]
        assert marks == [("Storm", Fraction(16, 100))]
        assert bytes(next(container.demux(video=1))) == COVER


@pytest.mark.parametrize(
    ("part", "message"),
    [
        ({"start": "1:00"}, r"in\.mp4: has no frames in the part from 1:00\.00; the last before it is at 0:00\.36"),
        ({"start": -1}, "start: expected seconds"),
        ({"start": "soon"}, "start: expected seconds"),
        ({"duration": float("nan")}, "duration: expected seconds"),
        ({"duration": "0:00"}, "duration: must be above 0"),
    ],
)
def test_a_part_that_is_none(tmp_path, part, message):
    source = make_video(tmp_path / "in.mp4")
    with pytest.raises(RealWeatherError, match=message):
        restore(source, tmp_path / "out.mp4", never_called, **part)
    assert list(tmp_path.iterdir()) == [source]
