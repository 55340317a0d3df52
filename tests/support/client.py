"""The dashboard's callbacks over HTTP, as a browser calls them but without one."""

import http.client
import json
import re
from urllib.parse import urlencode, urlsplit


class Client:
    def __init__(self, server):
        self.host, self.cookie, self.call = urlsplit(server.origin).netloc, "", None
        self.cookie = self._send("GET", "/?" + urlsplit(server.address).query)[0].split(";")[0]
        self.callbacks = json.loads(self._send("GET", "/_dash-dependencies")[1])
        self.run = re.search(rb'"data-run": ?"(\w+)"', self._send("GET", "/_dash-layout")[1])[
            1
        ].decode()

    def _send(self, method, path, body=None):
        connection = http.client.HTTPConnection(self.host, timeout=60)
        try:
            headers = {"Cookie": self.cookie, "Content-Type": "application/json"}
            connection.request(method, path, body and json.dumps(body), headers)
            response = connection.getresponse()
            return response.getheader("Set-Cookie"), response.read()
        finally:
            connection.close()

    def _call(self, word, outputs, trigger, value, state=(), query=None):
        output = next(c["output"] for c in self.callbacks if word in c["output"])
        inputs = [{"id": trigger, "property": "data", "value": value}]
        body = {"output": output, "outputs": outputs, "inputs": inputs, "state": list(state)}
        path = f"/_dash-update-component?{urlencode(query or {})}"
        return json.loads(self._send("POST", path, body)[1] or "{}")

    def plot(self, tile, **view):
        """A tile's figure, or None while it waits for the job."""
        parts = {"graph": "figure", "caption": "children", "message": "children", "state": "data"}
        asked = {"tile": tile, "kind": "plot", "part": "asked"}
        outputs = [{"id": {**asked, "part": p}, "property": name} for p, name in parts.items()]
        state = [{"id": asked, "property": "id", "value": asked}]
        answer = self._call(".figure", outputs, asked, {"view": view}, state)["response"]
        return next((props["figure"] for props in answer.values() if "figure" in props), None)

    def press(self, page, action, argument=None, *, kept="", age=0, **view):
        """``kept`` is the id of a press that the browser has kept for ``age`` seconds."""
        pressed = {"action": action, "argument": argument, "view": {"page": page, **view}}
        pressed |= {"fields": {}, "run": self.run, "id": kept, "kept": bool(kept), "age": age}
        return json.loads(self._send("POST", "/press", pressed)[1])

    def analyse(self):
        """Call the background callback, or ask how far the call is. Gives its progress."""
        outputs = {"id": "analysed", "property": "data"}
        answer = self._call("analysed.data", outputs, "analyse", {}, query=self.call)
        if "response" in answer:
            self.call = None
        elif "job" in answer:
            self.call = {name: answer[name] for name in ("cacheKey", "job")}
        return answer.get("progress", {}).get("progress.data", {})

    def cancel(self):
        outputs = {"id": "cancel", "property": "id"}
        self._call("cancel.id", outputs, "cancel", 1, query={"cancelJob": self.call["job"]})

    def status(self):
        asked = {"run": self.run, "view": {}, "awaited": []}
        return json.loads(self._send("POST", "/status", asked)[1])
