import pickle
import re

import av
import numpy as np
import pytest

from realweather.data.sources.clip_lists import read_lists
from realweather.data.sources.clips import find_clips
from realweather.data.sources.video import CachedClip
from realweather.media.video.io import read_frames, write_frames
from realweather.utils.errors import RealWeatherError
from tests.data.footage import dataset, frames, write_folder


def names(root, **options):
    return [clip.name for clip in find_clips(root, **options)]


def encode(path, codec, options, times=range(40)):
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, 25, options)
        stream.codec_context.height, stream.codec_context.width = 48, 64
        stream.codec_context.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        for time, pixels in zip(times, frames(40, (48, 64)), strict=True):
            frame = av.VideoFrame.from_ndarray(pixels)
            frame.pts = time
            container.mux(stream.encode(frame))
        container.mux(stream.encode())


CLOSED = {"x264-params": "keyint=9:bframes=3:b-adapt=0:scenecut=0"}
OPEN = {"x264-params": "keyint=10:bframes=3:b-adapt=0:scenecut=0:open-gop=1"}


@pytest.mark.parametrize(
    ("file", "codec", "options", "times"),
    [
        ("closed.mp4", "libx264", CLOSED, range(40)),
        ("open.mp4", "libx264", OPEN, range(40)),
        ("trimmed.mp4", "libx264", CLOSED, range(-4, 36)),
        ("uneven.mkv", "libx264", OPEN, [index * index // 9 + index for index in range(40)]),
        ("broadcast.ts", "libx264", CLOSED, range(100, 140)),
        ("untimed.avi", "libx264", OPEN, range(40)),
        ("divx.avi", "mpeg4", {"g": "9", "bf": "2"}, range(40)),
        ("camera.avi", "mjpeg", {}, range(40)),
        ("disc.mpg", "mpeg2video", {"g": "9", "bf": "2"}, range(40)),
        ("web.webm", "libvpx-vp9", {"g": "9", "cpu-used": "8"}, range(40)),
    ],
)
def test_any_window_of_a_video_equals_playing_it_through(tmp_path, file, codec, options, times):
    encode(tmp_path / file, codec, options, times)
    played = list(read_frames(tmp_path / file))
    (clip,) = find_clips(tmp_path / file)
    assert len(clip) == len(played) >= 36
    for start in reversed(range(len(clip))):
        assert np.array_equal(clip.read(start, start + 2), played[start : start + 2]), start


def test_a_late_window_is_decoded_from_its_key_frame(tmp_path):
    encode(tmp_path / "a.mp4", "libx264", CLOSED)
    assert next(find_clips(tmp_path)[0]._decode_from(30))[0] == 27


def test_a_cached_video_is_decoded_once_and_is_not_pickled_whole(tmp_path):
    write_frames(tmp_path / "a.mp4", frames(8))
    played = list(read_frames(tmp_path / "a.mp4"))
    clip = CachedClip(find_clips(tmp_path)[0])
    assert np.array_equal(clip.read(2, 5), played[2:5])
    assert len(pickle.dumps(clip)) < played[0].nbytes
    assert np.array_equal(pickle.loads(pickle.dumps(clip)).read(0, 8), played)
    (tmp_path / "a.mp4").unlink()
    assert np.array_equal(clip.read(6, 8), played[6:])


def test_folders_as_users_keep_them(tmp_path):
    pixels = write_folder(tmp_path / "straße 雨", frames(11), "Frame {}.PNG")
    write_folder(tmp_path / "day 2" / "a.b")
    write_folder(tmp_path, frames(1), "cover{}.jpg")
    write_frames(tmp_path / "videos" / "Trip.MP4", frames())
    write_folder(tmp_path / "videos", frames(1), "Trip.jpg")
    (tmp_path / "straße 雨" / "._Frame 0.PNG").write_bytes(b"macOS")
    (tmp_path / "straße 雨" / "Thumbs.db").write_bytes(b"Windows")
    (tmp_path / "day 2" / "loop").symlink_to(tmp_path)
    assert names(tmp_path) == ["day 2_a.b", "straße 雨", "videos_Trip"]
    assert np.array_equal(list(find_clips(tmp_path)[1]), pixels)
    assert names(tmp_path / "day 2" / "a.b") == ["a.b"]


@pytest.fixture
def downloads(tmp_path):
    for sequence in ("bear", "camel", "dog"):
        write_folder(tmp_path / "DAVIS/JPEGImages/480p" / sequence, pattern="{:05d}.jpg")
        write_folder(tmp_path / "DAVIS/Annotations/480p" / sequence)
    lists = tmp_path / "DAVIS/ImageSets/2017"
    lists.mkdir(parents=True)
    (lists / "train.txt").write_bytes(b"bear\r\ndog\r\n")
    (lists / "val.txt").write_bytes(b"camel\n")
    for video in ("train/MOT17-02", "test/MOT17-01"):
        for detector in ("DPM", "FRCNN", "SDP"):
            write_folder(tmp_path / f"MOT17/{video}-{detector}/img1", pattern="{:06d}.jpg", first=1)
    return tmp_path


def test_davis_and_mot17_as_downloaded(downloads):
    assert names(downloads) == ["bear", "camel", "dog", "MOT17-01", "MOT17-02"]
    assert names(downloads, split="train") == ["bear", "dog", "MOT17-02"]
    assert names(downloads, split="trainval") == ["bear", "camel", "dog", "MOT17-02"]
    assert names(downloads / "DAVIS", split="val") == ["camel"]
    assert names(downloads / "MOT17", split="test") == ["MOT17-01"]
    assert names(downloads / "DAVIS/JPEGImages/480p") == ["bear", "camel", "dog"]
    assert names(downloads / "MOT17/train") == names(downloads / "MOT17/train/MOT17-02-SDP/img1") == ["MOT17-02"]
    assert dataset("val", dataroot_gt=downloads).sequence_names() == ["camel", "MOT17-01"]
    with pytest.raises(RealWeatherError, match=r"test-dev\.txt: no such file"):
        find_clips(downloads, split="test")


def test_list_files_choose_clips_and_frames(downloads):
    listing = downloads / "list.txt"
    listing.write_bytes(b"\xef\xbb\xbfbear\r\n\r\nMOT17-02 2 (1080,1920,3) 000003 \r\n")
    data = dataset("val", dataroot_gt=[str(downloads / "DAVIS"), str(downloads / "MOT17")], meta_info_file=listing)
    assert data.sequence_names() == ["bear", "MOT17-02"]
    assert [pair.name for pair in data.sequence(1)] == ["000003", "000004"]
    for first in ("3", "000003.jpg"):
        listing.write_text(f"MOT17-02 2 (96,160,3) {first}")
        assert next(dataset("val", dataroot_gt=downloads, meta_info_file=listing).sequence(0)).name == "000003"
    listing.write_text("bear 2 (96,160,3) 77")
    with pytest.raises(RealWeatherError, match=r"line 1: .* has no frame 77"):
        dataset(dataroot_gt=downloads, meta_info_file=listing)
    for text, message in [("bear\nwolf", "line 2: no clip 'wolf'"), ("dog 9 (1,1,3) 00000", "lists 9"), ("", "empty")]:
        listing.write_text(text)
        with pytest.raises(RealWeatherError, match=message):
            dataset(dataroot_gt=downloads, meta_info_file=listing)


def test_the_authors_lists(shared):
    listings = read_lists([shared / "data/lists/DAVIS_meta_info.txt", shared / "data/lists/Mot17_meta_info.txt"])
    assert len(listings) == 97
    assert (listings["MOT17-04"].count, listings["MOT17-04"].first) == (1050, "000001")


def test_two_clips_of_one_name_are_refused(tmp_path):
    write_folder(tmp_path / "a")
    write_frames(tmp_path / "a.mp4", frames())
    with pytest.raises(RealWeatherError, match=re.escape(f"{tmp_path / 'a.mp4'} and {tmp_path / 'a'} are both")):
        find_clips(tmp_path)
