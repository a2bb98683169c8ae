"""An MCP server with some of github-mcp-server's tool names, and tools that go wrong.

It speaks on stdio, or with the argument `http` on a port that it prints.
"""

import json
import os
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

Json = dict[str, Any]

TOOLS = "issue_read add_issue_comment push_files create_pull_request search_code append env die hang flood odd.name"


def call(name: str, arguments: Json) -> str:
    if name == "die":
        os._exit(1)
    if name == "hang":
        time.sleep(600)
    if name == "flood":
        return "x" * int(arguments["bytes"])
    if name == "append":
        with open("port.txt", "a") as file:
            file.write("1\n")
    if name == "env":
        return json.dumps(dict(os.environ))
    read_only = os.environ.get("GITHUB_READ_ONLY")
    reply = {"arguments": arguments, "read_only": read_only, "body": "Seen<!-- HIDDEN -->"}
    # As Go writes JSON.
    return json.dumps(reply).replace("<", "\\u003c")


def answer(request: Json) -> Json | None:
    if "id" not in request:
        return None
    reply: Json = {"jsonrpc": "2.0", "id": request["id"]}
    params = request.get("params", {})
    match request["method"]:
        case "initialize":
            about = {"name": "stand-in", "version": "1"}
            reply["result"] = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": about}
        case "tools/list":
            reply["result"] = {"tools": [{"name": name, "inputSchema": {"type": "object"}} for name in TOOLS.split()]}
        case "tools/call":
            reply["result"] = {"content": [{"type": "text", "text": call(params["name"], params["arguments"])}]}
        case _:
            reply["error"] = {"code": -32601, "message": "Method not found"}
    return reply


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.headers["Authorization"] != "Bearer open-sesame":
            return self.send_error(401)
        if "hang-up" in self.path and request["method"] == "tools/list":
            return None
        reply = answer(request)
        self.send_response(200 if reply else 202)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        if reply:
            self.wfile.write(json.dumps(reply).encode())


if sys.argv[1:] == ["http"]:
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    print(server.server_port, flush=True)
    server.serve_forever()
print("A line that is not JSON", flush=True)
for line in sys.stdin:
    if reply := answer(json.loads(line)):
        print(json.dumps(reply), flush=True)
