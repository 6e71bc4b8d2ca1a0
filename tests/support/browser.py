"""Drives headless Chromium over its DevTools pipe, which needs no driver and no port."""

import base64
import json
import os
import select
import shutil
import subprocess
import tempfile

from harness import PATIENCE, wait_until

FLAGS = (
    "--headless", "--remote-debugging-pipe", "--no-first-run", "--disable-gpu", "--disable-lcd-text",
    # Or it calls home at every start.
    "--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync",
    # Or it spends CPU on a toolbar that nobody sees.
    "--disable-extensions",
    "--disable-features=WebUIOmniboxPopup,WebUIOmniboxAimPopup,WebUIReloadButton,InitialWebUI,"
    "SpareRendererForSitePerProcess",
)


class Browser:
    def __init__(self):
        program = shutil.which("chromium") or shutil.which("chromium-browser")
        assert program, "chromium is not on PATH"
        self.profile = tempfile.mkdtemp(prefix="gpuwatch-browser-")
        as_root = ["--no-sandbox"] if os.geteuid() == 0 else []  # it refuses to start as root otherwise
        with open(f"{self.profile}/log", "w") as log:
            self.process = subprocess.Popen(  # it reads descriptor 3 and writes 4
                ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >&2', "sh", program, *FLAGS, *as_root,
                 f"--user-data-dir={self.profile}", "about:blank"],
                stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log, bufsize=0)
        self.unread, self.last_id, self.events = b"", 0, []

    def close(self):
        self.process.stdin.close()  # its cue to exit
        try:
            self.process.wait(PATIENCE)
        finally:
            self.process.kill()
            self.process.stdout.close()
            shutil.rmtree(self.profile, ignore_errors=True)

    def receive(self):
        while b"\0" not in self.unread:
            assert select.select([self.process.stdout], [], [], PATIENCE)[0], "Chromium does not answer"
            more = self.process.stdout.read(1 << 20)
            assert more, "Chromium exited"
            self.unread += more
        message, _, self.unread = self.unread.partition(b"\0")
        return json.loads(message)

    def call(self, method, session=None, **params):
        self.last_id += 1
        command = {"id": self.last_id, "method": method, "params": params}
        self.process.stdin.write(json.dumps({**command, "sessionId": session} if session else command)
                                 .encode() + b"\0")
        while (message := self.receive()).get("id") != self.last_id:
            self.events.append(message)
        assert "error" not in message, (command, message)
        return message["result"]


class Tab:
    def __init__(self, browser, url, width=1280, height=800):
        self.browser, self.url = browser, url
        self.target = browser.call("Target.createTarget", url="about:blank")["targetId"]
        self.session = browser.call("Target.attachToTarget", targetId=self.target, flatten=True)["sessionId"]
        for domain in ("Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")
        self.resize(width, height)
        self.prefer("light")
        self.call("Page.navigate", url=url)

    def close(self):
        self.browser.call("Target.closeTarget", targetId=self.target)

    def call(self, method, **params):
        return self.browser.call(method, self.session, **params)

    def resize(self, width, height):
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height,
                  deviceScaleFactor=1, mobile=width < 600)

    def prefer(self, scheme):
        self.call("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": scheme}])

    def show(self):
        """Brings it to the front, which hides the tab that was there."""
        self.browser.call("Target.activateTarget", targetId=self.target)

    def evaluate(self, expression):
        answer = self.call("Runtime.evaluate", expression=expression, returnByValue=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def each(self, selector, expression):
        """The expression's value for each element, as `e`, that matches."""
        return self.evaluate(f"[...document.querySelectorAll({json.dumps(selector)})].map(e => {expression})")

    def texts(self, selector):
        return self.each(selector, "e.textContent")

    def wait(self, condition, what):
        return wait_until(condition, lambda: f"{what}\n{self.each('body', 'e.innerText')}\n{self.errors()}")

    def click(self, selector):
        """With the mouse, so that it misses what is covered or has no size."""
        self.each(selector, "e.scrollIntoView({block: 'nearest'})")
        [box] = self.each(selector, "e.getBoundingClientRect().toJSON()")
        for kind in ("mousePressed", "mouseReleased"):
            self.call("Input.dispatchMouseEvent", type=kind, button="left", clickCount=1,
                      x=box["x"] + box["width"] / 2, y=box["y"] + box["height"] / 2)

    def press(self, key, code=0, **more):
        """A key by its name. Tab and Enter also need their codes, for the browser to act on them."""
        for kind in ("keyDown", "keyUp"):
            self.call("Input.dispatchKeyEvent", type=kind, key=key, windowsVirtualKeyCode=code, **more)

    def touch(self, selector, across):
        """With a finger, that far across it."""
        self.each(selector, "e.scrollIntoView({block: 'center'})")
        [box] = self.each(selector, "e.getBoundingClientRect().toJSON()")
        point = {"x": box["x"] + across * box["width"], "y": box["y"] + box["height"] / 2}
        for kind, points in (("touchStart", [point]), ("touchEnd", [])):
            self.call("Input.dispatchTouchEvent", type=kind, touchPoints=points)

    def screenshot(self):
        """A PNG of what is on the screen."""
        return base64.b64decode(self.call("Page.captureScreenshot")["data"])

    def events(self, *methods):
        self.evaluate("0")  # whatever happened before its answer has then been read
        return [event for event in self.browser.events
                if event.get("sessionId") == self.session and event.get("method") in methods]

    def requests(self):
        urls = [event["params"]["request"]["url"] for event in self.events("Network.requestWillBeSent")]
        return [url for url in urls if not url.startswith("data:")]

    def errors(self):
        """All that the console shows, which includes failed requests and breaches of the policy."""
        return [event["params"] for event in
                self.events("Log.entryAdded", "Runtime.exceptionThrown", "Runtime.consoleAPICalled")]
