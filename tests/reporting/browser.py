"""Headless Chromium, driven through its DevTools pipe, so that no port is opened."""

import json
import os
import select
import subprocess
from itertools import count

FLAGS = [
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update", "--hide-scrollbars"),
    *("--host-resolver-rules=MAP * ~NOTFOUND", "--remote-debugging-pipe"),
]
PATIENCE = 120


class Browser:
    def __init__(self, program, profile):
        flags = [*FLAGS, f"--user-data-dir={profile}", *["--no-sandbox"] * (os.geteuid() == 0)]
        # Chromium reads commands from descriptor 3 and answers on 4.
        shell = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh"]
        self._process = subprocess.Popen(
            [*shell, program, *flags, "about:blank"],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0,
        )  # fmt: skip
        self._numbers, self._unread, self._events, self._tab = count(1), b"", [], {}

    def __enter__(self):
        try:
            tab = self.call("Target.createTarget", url="about:blank")
            self._tab = self.call("Target.attachToTarget", **tab, flatten=True)
            for domain in ("Page", "Network", "Log", "Runtime"):
                self.call(f"{domain}.enable")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self._process.terminate()
        self._process.communicate()

    def call(self, method, **params):
        number = next(self._numbers)
        request = {"id": number, "method": method, "params": params, **self._tab}
        self._process.stdin.write(json.dumps(request).encode() + b"\0")
        while (message := self._receive()).get("id") != number:
            pass
        assert "error" not in message, message
        return message["result"]

    def open(self, path, width=1280, height=800):
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": width < 600}
        self.call("Emulation.setDeviceMetricsOverride", **size)
        self._events.clear()
        self._address = path.as_uri()
        assert "errorText" not in self.call("Page.navigate", url=self._address)
        while not self._heard("Page.loadEventFired"):
            self._receive()

    def run(self, script):
        answer = self.call(
            "Runtime.evaluate", expression=script, returnByValue=True, awaitPromise=True
        )
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def complaints(self):
        """All that reached the console since the page was opened."""
        self.run("new Promise(requestAnimationFrame)")
        return self._heard("Runtime.consoleAPICalled", "Runtime.exceptionThrown", "Log.entryAdded")

    def requests(self):
        """All that the page asked for, beyond itself."""
        self.run("new Promise(requestAnimationFrame)")
        asked = [own["request"]["url"] for own in self._heard("Network.requestWillBeSent")]
        return [url for url in asked if url != self._address and not url.startswith("data:")]

    def _heard(self, *methods):
        return [event["params"] for event in self._events if event["method"] in methods]

    def _receive(self):
        while b"\0" not in self._unread:
            assert select.select([self._process.stdout], [], [], PATIENCE)[0], "Chromium is silent"
            piece = self._process.stdout.read(1 << 20)
            assert piece, "Chromium has ended"
            self._unread += piece
        text, self._unread = self._unread.split(b"\0", 1)
        message = json.loads(text)
        if "method" in message:
            self._events.append(message)
        return message
