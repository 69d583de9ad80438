"""Downloads, from a server on the loopback address."""

import hashlib
import io
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

import zoo
from zoo.data.download import Archive
from zoo.registry import lookup


def zipped(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


GOOD = zipped({"top/raw/a.txt": "a" * 1000, "../escaped.txt": "out"})
MD5 = hashlib.md5(GOOD).hexdigest()


@pytest.fixture
def serve():
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.requests += 1
            self.send_response(server.status)
            self.send_header("Content-Length", str(server.length))
            self.end_headers()
            self.wfile.write(server.body)

        def log_message(self, *_):
            pass

    def set_reply(body, length=None, status=200):
        server.body, server.length, server.status = body, length or len(body), status
        return f"http://127.0.0.1:{server.server_port}/set.zip"

    server = set_reply.server = HTTPServer(("127.0.0.1", 0), Handler)
    server.requests = 0
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    yield set_reply
    server.shutdown()
    server.server_close()


def locate(url, md5=MD5):
    return Archive(url, "set", ("raw/a.txt",), md5).locate("root", None)


def test_downloads_once_and_stays_inside_its_folder(serve, tmp_path):
    for _ in range(2):
        assert (locate(serve(GOOD)) / "raw/a.txt").read_text() == "a" * 1000
    assert serve.server.requests == 1
    assert not list(tmp_path.rglob("escaped.txt"))


@pytest.mark.parametrize(
    ("reply", "md5", "message"),
    [
        ((GOOD[:500], len(GOOD)), MD5, "Could not download"),
        ((GOOD[:500],), None, "damaged"),
        ((GOOD.replace(b"aaaa", b"aaab", 1),), MD5, "its MD5"),
        ((GOOD.replace(b"aaaa", b"aaab", 1),), None, "CRC"),
        ((zipped({"other.txt": ""}),), None, "does not hold raw/a.txt"),
        ((b"gone", None, 404), MD5, r"http://127.0.0.1:\d+/set.zip .* save it as root/set.zip"),
    ],
    ids=["cut off", "short", "wrong md5", "wrong crc", "other files", "absent"],
)
def test_a_bad_download_leaves_nothing_in_the_way(serve, reply, md5, message):
    with pytest.raises(zoo.ZooError, match=message):
        locate(serve(*reply), md5)
    assert (locate(serve(GOOD), md5) / "raw/a.txt").exists()


def test_an_archive_fetched_by_hand_is_used(serve, tmp_path):
    (tmp_path / "root").mkdir()
    (tmp_path / "root/set.zip").write_bytes(GOOD)
    assert (locate(serve(b"", status=500)) / "raw/a.txt").exists()
    assert serve.server.requests == 0


def test_a_dataset_comes_from_a_mirror(serve, data):
    source = data / "ogb/ogbg_molesol"
    files = {f"esol/{f.relative_to(source)}": f.read_bytes() for f in source.rglob("*.gz")}
    esol = lookup("dataset", "ogbg-molesol")(root="root", url=serve(zipped(files)))
    assert (len(esol.store), esol.metric) == (1128, "rmse")


def test_pcqm4m_checks_its_checksum(serve):
    with pytest.raises(zoo.ZooError, match="65b742bafca5670be4497499db7d361b"):
        lookup("dataset", "pcqm4mv2")(root="root", url=serve(GOOD))
