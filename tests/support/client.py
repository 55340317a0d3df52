"""The dashboard's callbacks over HTTP, as a browser calls them but without one."""

import http.client
import json
import re
import secrets
from urllib.parse import urlsplit


class Client:
    def __init__(self, server):
        self.host, self.cookie = urlsplit(server.origin).netloc, ""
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

    def _call(self, word, outputs, trigger, value, state=()):
        output = next(c["output"] for c in self.callbacks if word in c["output"])
        inputs = [{"id": trigger, "property": "data", "value": value}]
        body = {"output": output, "outputs": outputs, "inputs": inputs, "state": list(state)}
        return json.loads(self._send("POST", "/_dash-update-component", body)[1])

    def _store(self, output, trigger, value, state=()):
        answer = self._call(
            f"{output}.data", {"id": output, "property": "data"}, trigger, value, state
        )
        return answer.get("response", {}).get(output, {}).get("data")

    def plot(self, tile, **view):
        """A tile's figure, or None while it waits for the job."""
        parts = {"graph": "figure", "caption": "children", "message": "children", "state": "data"}
        asked = {"tile": tile, "kind": "plot", "part": "asked"}
        outputs = [{"id": {**asked, "part": p}, "property": name} for p, name in parts.items()]
        state = [{"id": asked, "property": "id", "value": asked}]
        answer = self._call(".figure", outputs, asked, {"view": view}, state)["response"]
        return next((props["figure"] for props in answer.values() if "figure" in props), None)

    def press(self, page, action, argument=None, **view):
        pressed = {
            "action": action,
            "argument": argument,
            "view": {"page": page, **view},
            "run": self.run,
        }
        return self._store("outcome", "press", {**pressed, "id": secrets.token_hex(4)}, [[]])

    def poll(self, *awaited):
        """The job's status, with the answers to the actions whose keys are given."""
        asked = {"run": self.run, "view": {}, "awaited": awaited}
        return json.loads(self._send("POST", "/status", asked)[1])
