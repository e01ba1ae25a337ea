"""A terminal for a full-screen program: a tmux server of its own, with one pane."""

import time
from pathlib import Path
from typing import Callable

from .command import Result, quote, run

TIMEOUT = 60


class Terminal:
    """Runs a command in `folder`, and then shows "exited with STATUS"."""

    def __init__(self, folder: Path, *command: object, width: int = 120, height: int = 30) -> None:
        # A socket's path must be short, so it is named from within the folder.
        self._folder = folder
        script = f'{quote(*command)}; echo "exited with $?"; exec cat'
        self._tmux("-f", "/dev/null", "new-session", "-d", "-x", width, "-y", height,
                   "-c", folder, "sh", "-c", "trap : INT; " + script)

    def __enter__(self) -> "Terminal":
        return self

    def __exit__(self, *_: object) -> None:
        self._tmux("kill-server")

    def _tmux(self, *args: object) -> Result:
        return run("tmux", "-u", "-S", "tmux-socket", *args, cwd=self._folder,
                   env={"LC_ALL": "C.UTF-8", "TMUX": ""})

    def press(self, *keys: str) -> None:
        """Each is a key's name in tmux, or else text."""
        self._tmux("send-keys", "--", *keys)

    def resize(self, width: int, height: int) -> None:
        self._tmux("resize-window", "-x", width, "-y", height)

    def screen(self, styled: bool = False) -> str:
        return self._tmux("capture-pane", "-p", *(["-e"] if styled else [])).stdout

    def wait(self, holds: Callable[[str], object], styled: bool = False) -> str:
        """Gives the first screen of which `holds` is true."""
        deadline = time.monotonic() + TIMEOUT
        while not holds(screen := self.screen(styled)):
            if time.monotonic() > deadline or "exited with" in screen:
                raise AssertionError(f"the screen stays as:\n{screen}")
            time.sleep(0.01)
        return screen

    def wait_for(self, text: str) -> str:
        return self.wait(lambda screen: text in screen)
