"""Runs `timeloom view` and asks it as the page does."""

import base64
import contextlib
import http.client
import json
import re
import struct
import urllib.parse
import zlib
from pathlib import Path

from support import PATIENCE, TIMELOOM, started, wait_until
from tloom import Bytes, unzigzag


class Viewer:
    def __init__(self, process):
        self.process = process
        self.url = process.stdout.readline().strip()
        assert self.url, process.stderr.read()
        parts = urllib.parse.urlsplit(self.url)
        self.port, self.token = parts.port, parts.query.removeprefix("token=")

    def connect(self):
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)

    def send(self, path, body=None, method=None, **headers):
        """Returns the response and its body."""
        with contextlib.closing(self.connect()) as connection:
            headers = {"Authorization": f"Bearer {self.token}", **headers}
            connection.request(
                method or ("GET" if body is None else "POST"), path, body and body.encode(), headers
            )
            response = connection.getresponse()
            return response, response.read()

    def bytes_of(self, route, text=None, code=200, **parameters):
        response, body = self.send(f"/api/{route}?{urllib.parse.urlencode(parameters)}", text)
        assert response.status == code, body
        return body

    def ask(self, route, text=None, **parameters):
        return json.loads(self.bytes_of(route, text, **parameters))

    def model(self):
        """Once all is indexed. Each node gets the labels of its path."""
        wait_until(lambda: self.ask("status")["progress"] == 1)
        model = self.ask("model")
        for node in model["nodes"]:
            node["path"] = [
                *(model["nodes"][node["parent"]]["path"] if node["parent"] >= 0 else []),
                node["label"],
            ]
        return model

    def rows(self, label=None, layer=None):
        nodes = [node for node in self.model()["nodes"] if "row" in node]
        return [node for node in nodes if label in (None, node["label"]) and layer in (None, node["layer"])]

    def lanes(self, node, start=None, end=None, shift=None):
        """For each level, pieces of (start, end, count, look, shade), or a counter's with three values."""
        if start is None:
            start, end = (self.model()[key] for key in ("start", "end"))
        shift = ((end - start) // 4000).bit_length() if shift is None else shift
        tile = Bytes(self.bytes_of("tiles", start=start, end=end, shift=shift, rows=node["row"], patient=1))
        assert tile.varint() == 0
        looks, is_counter = json.loads(tile.string()), tile.varint()

        def lane():
            pieces, time = [], start
            for _ in range(tile.varint()):
                time += unzigzag(tile.varint())
                common = (time, time + tile.varint(), tile.varint())
                rest = (
                    struct.unpack("<3f", tile.take(12))
                    if is_counter
                    else (looks[tile.varint()], tile.varint())
                )
                pieces.append((*common, *rest))
            return pieces

        return [lane() for _ in range(tile.varint())]

    def strip(self, group, start, end, shift):
        tile = Bytes(self.bytes_of("tiles", start=start, end=end, shift=shift, groups=group))
        tile.varint(), tile.string()
        return [[tile.varint() / 250 for _ in range(tile.varint())] for _ in range(3)]

    def find(self, text, time=-(2**60), **more):
        return self.ask("find", text, time=time, **more)


@contextlib.contextmanager
def viewing(*arguments, **options):
    with started(TIMELOOM, "view", "--no-open", *arguments, **options) as process:
        yield Viewer(process)
        process.terminate()
        assert process.wait(PATIENCE) == 0, process.stderr.read()


def parts_of(page):
    """What `export -t html` has put inside a page."""
    found = re.findall(
        r'<script type="application/octet-stream" id="part:(.*?)">(.*?)</script>', Path(page).read_text()
    )
    return {name: json.loads(zlib.decompress(base64.b64decode(text))) for name, text in found}
