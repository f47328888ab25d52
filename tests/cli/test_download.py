"""Every transfer here goes to a server of the test's own, on loopback."""

import hashlib
import io
import shutil
import socket
import tarfile
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import pytest
import safetensors.torch
import torch

from realweather import RealWeatherError
from realweather.archs.orcanet.flow import SPYNET_FILE, SpyNetFlow
from realweather.cli.download import download
from realweather.data.downloads.archives import unpack
from realweather.data.sources.clips import find_clips
from realweather.losses.perceptual_loss import VGG16PerceptualLoss
from realweather.media.frames import write_rgb
from realweather.utils.depth import DEPTH_ANYTHING, load_depth_anything
from tests.data.footage import frames, write_depth_model

TRAINVAL, TEST_DEV = (f"DAVIS-2017-{part}-Full-Resolution.zip" for part in ("trainval", "test-dev"))


@pytest.fixture
def server(tmp_path, monkeypatch):
    state = SimpleNamespace(files={}, asked=[], cut=False)

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            body = state.files.get(self.path[1:])
            self.send_response(404 if body is None else 200)
            self.send_header("Content-Length", str(len(body or b"")))
            self.send_header("ETag", hashlib.sha256(body or b"").hexdigest())
            self.send_header("X-Repo-Commit", "0" * 40)
            self.end_headers()
            return body or b""

        def do_GET(self):
            state.asked.append(self.path[1:])
            self.wfile.write(self.do_HEAD()[: 100 if state.cut else None])

        def log_message(self, *_):
            pass

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_ETAG_TIMEOUT", 10)  # Its default, whatever the shell says.
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as running:
        address = f"http://127.0.0.1:{running.server_port}"
        monkeypatch.setattr("huggingface_hub.constants.ENDPOINT", address)
        template = address + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr("huggingface_hub.constants.HUGGINGFACE_CO_URL_TEMPLATE", template)
        look_up = socket.getaddrinfo

        def only_ours(host, port, *rest, **options):
            if (host, port) != running.server_address:
                pytest.fail(f"asked for {host}:{port}")
            return look_up(host, port, *rest, **options)

        monkeypatch.setattr(socket, "getaddrinfo", only_ours)
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        state.download = lambda *names, archive=None: download(list(names), archive, address)
        yield state
        running.shutdown()


@pytest.fixture
def png(tmp_path):
    write_rgb(tmp_path / "frame.png", frames(1)[0])
    return (tmp_path / "frame.png").read_bytes()


def zipped(files):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, contents in files.items():
            archive.writestr(name, contents)
    return buffer.getvalue()


@pytest.fixture
def davis(server, png):
    for archive, clips in ((TRAINVAL, {"train": "bear", "val": "camel"}), (TEST_DEV, {"test-dev": "girl"})):
        files = {f"DAVIS/ImageSets/2017/{part}.txt": name for part, name in clips.items()}
        files |= {f"DAVIS/JPEGImages/Full-Resolution/{name}/00000.png": png for name in clips.values()}
        server.files[archive] = zipped(files | {"DAVIS/README.md": archive})
    return server


def names(root, split):
    return [clip.name for clip in find_clips(root, split=split)]


def files_in(folder):
    return [path for path in Path(folder).rglob("*") if path.is_file()]


def test_video_sets_arrive_where_the_recipes_look_and_only_once(davis, png, capsys):
    davis.files["MOT17.zip"] = zipped({f"MOT17/{v}-DPM/img1/1.png": png for v in ("train/MOT17-02", "test/MOT17-01")})
    davis.download("DAVIS", "mot17")
    assert (names("datasets/DAVIS", "trainval"), names("datasets/MOT17", "test")) == (["bear", "camel"], ["MOT17-01"])
    said = capsys.readouterr().out
    assert "CC BY-NC 4.0" in said and "2 trainval clips WHERE THE PUBLISHED SET HAS 90" in said
    assert not files_in("datasets/.downloads")

    Path("datasets/DAVIS/README.md").write_text("mine")
    Path("datasets/DAVIS/ImageSets/2017/test-dev.txt").unlink()
    shutil.rmtree("datasets/DAVIS/JPEGImages/Full-Resolution/girl")
    with pytest.raises(RealWeatherError, match="another resolution"):
        davis.download("davis-480p")
    davis.download("davis", "mot17")
    assert davis.asked == [TRAINVAL, TEST_DEV, "MOT17.zip", TEST_DEV]
    assert names("datasets/DAVIS", "test") == ["girl"] and Path("datasets/DAVIS/README.md").read_text() == "mine"


@pytest.mark.parametrize("fault", ["cut", "missing", "page", "flipped"])
def test_a_bad_transfer_leaves_nothing_and_the_next_try_works(davis, fault):
    whole = davis.files[TEST_DEV]
    davis.cut = fault == "cut"
    faulty = {"missing": None, "page": b"<html>Sign in</html>", "flipped": whole[:300] + b"\0\1\2\3" + whole[304:]}
    davis.files[TEST_DEV] = faulty.get(fault, whole)
    with pytest.raises(RealWeatherError, match=r"davis: .*DAVIS-2017-"):
        davis.download("davis")
    assert not Path("datasets/DAVIS").exists()
    davis.cut, davis.files[TEST_DEV] = False, whole
    davis.download("davis")
    assert names("datasets/DAVIS", "test") == ["girl"]


def test_pretrained_parts_are_checked_and_then_found_by_their_names(server, monkeypatch):
    server.files[Path(SPYNET_FILE).name] = b"<html></html>"
    for file in Path(write_depth_model("model")).iterdir():
        server.files[f"{DEPTH_ANYTHING}/resolve/main/{file.name}"] = file.read_bytes()
    vgg = {f"features.{key}": value for key, value in VGG16PerceptualLoss(weights=None).features.state_dict().items()}
    server.files["timm/vgg16.tv_in1k/resolve/main/model.safetensors"] = safetensors.torch.save(vgg)
    with pytest.raises(RealWeatherError, match=r"^spynet: .* is not SPyNet$"):
        server.download("spynet", "depth-anything", "vgg16")
    assert not files_in("experiments")

    torch.save({"params": SpyNetFlow().state_dict()}, buffer := io.BytesIO())
    server.files[Path(SPYNET_FILE).name] = buffer.getvalue()
    server.download("spynet")
    assert Path(SPYNET_FILE).read_bytes() == buffer.getvalue()
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    assert torch.equal(VGG16PerceptualLoss().features[0].weight, vgg["features.0.weight"])
    assert load_depth_anything(DEPTH_ANYTHING).config.fusion_hidden_size == 8


def test_photo_sets_give_their_link_and_take_an_archive(server, png):
    with pytest.raises(RealWeatherError, match=r"drive\.google\.com.*download allweather --archive FILE"):
        server.download("allweather")
    Path("a=b 雪.zip").write_bytes(zipped({f"allweather/{part}/1_rain.png": png for part in ("input", "gt")}))
    server.download("allweather", archive=["a=b 雪.zip"])
    assert Path("datasets/allweather/gt/1_rain.png").read_bytes() == png and Path("a=b 雪.zip").exists()

    with tarfile.open("snow.tar.gz", "w:gz") as archive:
        for name in (f"media/test/Snow100K-{size}/{part}/{size}.png" for size in "SL" for part in ("synthetic", "gt")):
            archive.add("frame.png", name)
    server.download("allweather", "snow100k", archive=["snow100k=snow.tar.gz"])
    assert {path.name for path in files_in("datasets/Snow100K-L")} == {"L.png"}

    Path("odd.zip").write_bytes(zipped({"test_a/data/0_rain.png": png, "test_a/gt/1_clean.png": png}))
    with pytest.raises(RealWeatherError, match="no clean partner"):
        server.download("raindrop", archive=["odd.zip"])
    assert not files_in("datasets/raindrop") and not server.asked


@pytest.mark.parametrize("name", ["../out", "a/../../out", "..\\out", "ABSOLUTE", "link", "huge"])
def test_an_unsafe_archive_is_refused_before_anything_is_written(tmp_path, name):
    with tarfile.open(tmp_path / "set.tgz", "w:gz") as archive:
        archive.addfile(tarfile.TarInfo("fine"))
        member = tarfile.TarInfo(name.replace("ABSOLUTE", str(tmp_path / "out")))
        member.type, member.linkname = (tarfile.SYMTYPE, "..") if name == "link" else (tarfile.REGTYPE, "")
        member.size = 2**22 * (name == "huge")
        archive.addfile(member, io.BytesIO(bytes(member.size)))
    with pytest.raises(RealWeatherError, match=r"leads out|times its size"):
        unpack(tmp_path / "set.tgz", tmp_path / "inside")
    assert files_in(tmp_path) == [tmp_path / "set.tgz"]


@pytest.mark.parametrize(
    ("arguments", "archive", "message"),
    [
        (["davis", "imagenet"], None, "choose from davis"),
        (["davis", "mot17"], ["x.zip"], "say which set"),
        (["davis"], ["x.zip"], "no such file"),
        (["vgg16"], ["x.zip"], "not a data set"),
    ],
)
def test_bad_arguments_are_refused_before_any_transfer(server, arguments, archive, message):
    with pytest.raises(RealWeatherError, match=message):
        server.download(*arguments, archive=archive)
    assert not server.asked
