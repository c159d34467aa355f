"""A loopback upstream for the platform tests. It checks SigV4, and has Files and Batches."""

import json
import re
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from botocore.auth import SigV4Auth  # type: ignore[import-untyped]
from botocore.awsrequest import AWSRequest  # type: ignore[import-untyped]
from botocore.credentials import Credentials  # type: ignore[import-untyped]

AWS_KEYS = {
    "AWS_ACCESS_KEY_ID": "AKIAMADEUPFORATEST00",
    "AWS_SECRET_ACCESS_KEY": "made-up-secret-for-this-test",
    "AWS_SESSION_TOKEN": "made-up-session-for-this-test",
}
MESSAGE = {
    "id": "msg_01",
    "type": "message",
    "role": "assistant",
    "model": "claude-haiku-4-5",
    "content": [{"type": "text", "text": "At 06:12."}],
    "stop_reason": "end_turn",
    "stop_sequence": None,
    "usage": {"input_tokens": 9, "output_tokens": 4},
}
FILE = bytes(range(256))


class Cloud(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.paths: list[str] = []
        self.valid_signatures = 0


class Handler(BaseHTTPRequestHandler):
    server: Cloud

    def do_GET(self) -> None:
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        self.server.paths.append(self.path)
        if self.headers.get("authorization", "").startswith("AWS4"):
            if not self.has_valid_signature(body):
                return self.answer(403, {"message": "The signature does not match."})
            self.server.valid_signatures += 1
        path = self.path.partition("?")[0]
        if path.endswith("/results"):
            result = {"type": "succeeded", "message": MESSAGE}
            lines = [json.dumps({"custom_id": name, "result": result}) + "\n" for name in "ab"]
            self.answer(200, "".join(lines).encode())
        elif "/batches" in path:
            results = f"{self.server.url}/v1/messages/batches/msgbatch_1/results"
            self.answer(200, {"id": "msgbatch_1", "type": "message_batch", "results_url": results})
        elif path.endswith("/content"):
            self.answer(200, FILE)
        else:
            self.answer(200, {"id": "file_1", "type": "file"} if "/files" in path else MESSAGE)

    do_POST = do_GET

    def has_valid_signature(self, body: bytes) -> bool:
        """AWS knows its own host name, so a signature for any other is not valid."""
        pattern = r"/\d+/([^/]+)/([^/]+)/aws4_request, ?SignedHeaders=(.+), ?Signature=(.+)"
        found = re.search(pattern, self.headers["authorization"])
        assert found
        region, service, names, signature = found.groups()
        headers = {name: self.headers[name] for name in names.split(";")}
        request = AWSRequest(self.command, f"https://aws.test{self.path}", headers, body)
        request.context["timestamp"] = self.headers["x-amz-date"]
        signer = SigV4Auth(Credentials(*AWS_KEYS.values()), service, region)
        text = signer.string_to_sign(request, signer.canonical_request(request))
        return headers["host"] == "aws.test" and bool(signer.signature(text, request) == signature)

    def answer(self, status: int, content: bytes | dict[str, Any]) -> None:
        body = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        kind = "application/binary" if isinstance(content, bytes) else "application/json"
        self.send_header("content-type", kind)
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        pass
