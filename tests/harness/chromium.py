"""Drives one page in headless Chromium, over the DevTools protocol on a pair of pipes."""

import base64
import json
import os
import select
import shutil
import signal
import subprocess
from pathlib import Path
from typing import Any

from .command import quote

TIMEOUT = 120
FLAGS = [
    "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
    "--disable-background-networking", "--disable-component-update", "--remote-debugging-pipe",
]
TWO_FRAMES = "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"
# Three points of each piece of text that nothing covers.
TEXTS_IN_VIEW = """(() => {
    const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), found = [];
    for (let node; node = walker.nextNode();) {
        const range = document.createRange(), holder = node.parentElement;
        range.selectNode(node);
        const box = range.getClientRects()[0];
        if (!box || !node.data.trim() || box.bottom < 0 || box.top > innerHeight)
            continue;
        let opacity = 1;
        for (let outer = holder; outer; outer = outer.parentElement)
            opacity *= getComputedStyle(outer).opacity;
        const color = getComputedStyle(holder).color.match(/[\\d.]+/g).map(Number);
        for (const share of [0.2, 0.5, 0.8]) {
            const x = Math.round(box.left + share * box.width);
            const y = Math.round(box.top + box.height / 2);
            if (document.elementFromPoint(x, y) === holder)
                found.push({x, y, color, opacity, text: node.data});
        }
    }
    return found;
})()"""
PIXELS = """async (png, points) => {
    const bytes = Uint8Array.from(atob(png), (letter) => letter.charCodeAt(0));
    const picture = await createImageBitmap(new Blob([bytes]));
    const canvas = new OffscreenCanvas(picture.width, picture.height)
        .getContext("2d", {willReadFrequently: true});
    canvas.drawImage(picture, 0, 0);
    return points.map(({x, y}) => [...canvas.getImageData(x, y, 1, 1).data].slice(0, 3));
}"""


class Chromium:
    def __init__(self, folder: Path) -> None:
        program = shutil.which("chromium") or shutil.which("chromium-browser")
        if not program:
            raise AssertionError("chromium is not on PATH")
        flags = FLAGS + (["--no-sandbox"] if os.geteuid() == 0 else [])
        command = quote(program, *flags, f"--user-data-dir={folder}", "about:blank")
        # Chromium reads descriptor 3 and writes to 4.
        self._process = subprocess.Popen(
            ["sh", "-c", f"exec {command} 3<&0 4>&1 </dev/null >/dev/null"], bufsize=0,
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        self._unread = b""
        self._serial = 0
        self._session: dict[str, str] = {}
        self.events: list[dict[str, Any]] = []

    def __enter__(self) -> "Chromium":
        try:
            page = self.call("Target.createTarget", url="about:blank")
            self._session = self.call("Target.attachToTarget", **page, flatten=True)
            for domain in ("Page", "Runtime", "Network", "Log"):
                self.call(f"{domain}.enable")
            self.set_window()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        os.killpg(self._process.pid, signal.SIGKILL)
        self._process.communicate()

    def _receive(self) -> dict[str, Any]:
        assert self._process.stdout
        while b"\0" not in self._unread:
            ready = select.select([self._process.stdout], [], [], TIMEOUT)[0]
            more = self._process.stdout.read(1 << 16) if ready else b""
            if not more:
                raise AssertionError("chromium does not answer")
            self._unread += more
        text, self._unread = self._unread.split(b"\0", 1)
        message: dict[str, Any] = json.loads(text)
        if "method" in message:
            self.events.append(message)
        return message

    def call(self, method: str, **params: object) -> Any:
        assert self._process.stdin
        self._serial += 1
        request = {"id": self._serial, "method": method, "params": params, **self._session}
        self._process.stdin.write(json.dumps(request).encode() + b"\0")
        while (answer := self._receive()).get("id") != self._serial:
            pass
        assert "error" not in answer, answer
        return answer["result"]

    def seen(self, method: str) -> list[Any]:
        """The parameters of each such event since the page was opened."""
        return [event["params"] for event in self.events if event["method"] == method]

    def set_window(self, width: int = 1200, height: int = 700, scheme: str = "light") -> None:
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height,
                  deviceScaleFactor=1, mobile=False)
        self.call("Emulation.setEmulatedMedia",
                  features=[{"name": "prefers-color-scheme", "value": scheme}])

    def open(self, path: Path, fragment: str = "") -> None:
        # A change of the fragment alone would load nothing.
        for url in ("about:blank", path.as_uri() + fragment):
            self.events.clear()
            self.call("Page.navigate", url=url)
            self._await_load()

    def _await_load(self) -> None:
        while not self.seen("Page.loadEventFired"):
            self._receive()
        self.settle()

    def evaluate(self, script: str) -> Any:
        answer = self.call("Runtime.evaluate", expression=script, returnByValue=True,
                           awaitPromise=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def settle(self) -> None:
        self.evaluate(f"{TWO_FRAMES}.then(() => {TWO_FRAMES})")

    def texts(self, selector: str) -> list[str]:
        return list(self.evaluate(
            f"[...document.querySelectorAll({json.dumps(selector)})].map(e => e.textContent)"
        ))

    def click(self, selector: str, count: int = 1) -> None:
        """With the mouse, so it fails where something else covers the element."""
        place = self.evaluate(f"""(() => {{
            const target = document.querySelector({json.dumps(selector)});
            target.scrollIntoView({{block: "nearest"}});
            const box = target.getBoundingClientRect();
            return {{x: box.left + 6, y: box.top + box.height / 2}};
        }})()""")
        for kind in ("mousePressed", "mouseReleased"):
            self.call("Input.dispatchMouseEvent", type=kind, button="left", clickCount=count,
                      **place)
        self.settle()

    def press(self, *keys: str) -> None:
        for key in keys:
            self.call("Input.dispatchKeyEvent", type="keyDown", key=key,
                      text=key if len(key) == 1 else "\r" if key == "Enter" else "")
            self.call("Input.dispatchKeyEvent", type="keyUp", key=key)
        self.settle()

    def is_in_view(self, selector: str) -> bool:
        """Whether a click on its start would reach it."""
        return bool(self.evaluate(f"""(() => {{
            const target = document.querySelector({json.dumps(selector)});
            const box = target.getBoundingClientRect();
            const found = document.elementFromPoint(box.left + 6, box.top + box.height / 2);
            return target.contains(found);
        }})()"""))

    def lowest_contrast(self) -> tuple[float, str]:
        """Of any text in view against the pixels behind it, by WCAG's formula; and that text."""
        texts = self.evaluate(TEXTS_IN_VIEW)
        self.evaluate("document.body.style.webkitTextFillColor = 'transparent'")
        self.settle()
        picture = self.call("Page.captureScreenshot")["data"]
        self.evaluate("document.body.style.webkitTextFillColor = ''")
        behind = self.evaluate(f"({PIXELS})({json.dumps(picture)}, {json.dumps(texts)})")
        return min((_contrast(text["color"], text["opacity"], pixel), text["text"])
                   for text, pixel in zip(texts, behind))

    def screenshot(self, path: Path) -> None:
        path.write_bytes(base64.b64decode(self.call("Page.captureScreenshot")["data"]))


def _contrast(color: list[float], opacity: float, behind: list[float]) -> float:
    def luminance(rgb: list[float]) -> float:
        linear = [part / 12.92 if part <= 0.04045 else ((part + 0.055) / 1.055) ** 2.4
                  for part in (byte / 255 for byte in rgb)]
        return float(0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2])

    seen = [opacity * front + (1 - opacity) * back for front, back in zip(color, behind)]
    darker, lighter = sorted([luminance(seen), luminance(behind)])
    return (lighter + 0.05) / (darker + 0.05)
