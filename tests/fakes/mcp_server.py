"""An MCP server that a test can stall, restart and change: over HTTP, or run as a program.

It speaks the protocol of 2025, with sessions and pages, and needs no SDK, so it starts at once.
"""

import json
import os
import sys
import time

PAGE = 25


def tool(name, read_only=False, schema=None, description="Does its job."):
    return {
        "name": name,
        "description": description,
        "inputSchema": schema or {"type": "object", "properties": {"text": {"type": "string"}}},
        "annotations": {"readOnlyHint": read_only},
    }


def text(words):
    return {"content": [{"type": "text", "text": words}]}


def response(request, tools, result=None):
    head, params = {"jsonrpc": "2.0", "id": request["id"]}, request.get("params") or {}
    match request["method"]:
        case "initialize":
            result = {
                "protocolVersion": "2025-06-18",
                "capabilities": {"tools": {}},
                "serverInfo": {"name": "fake", "version": "1"},
            }
        case "tools/list":
            end = int(params.get("cursor", 0)) + PAGE
            more = {"nextCursor": str(end)} if end < len(tools) else {}
            result = {"tools": tools[end - PAGE : end]} | more
        case "tools/call":
            pass
        case _:
            return head | {"error": {"code": -32601, "message": "Method not found"}}
    return head | {"result": result}


class FakeMcpServer:
    def __init__(self, *tools):
        self.tools, self.calls, self.headers = list(tools), [], []
        self.result = lambda name, arguments: text(f"Result {len(self.calls)}.")
        self.gate = None  # an event that calls wait for
        self.status, self.location = None, ""  # set, they answer every request
        self.session = 1  # raising it is a restart

    async def __aenter__(self):
        from aiohttp import web
        from aiohttp.test_utils import TestServer

        app = web.Application()
        app.router.add_post("/mcp", self._handle)
        self._server = TestServer(app, host="127.0.0.1")
        await self._server.start_server()
        self.url = str(self._server.make_url("/mcp"))
        return self

    async def __aexit__(self, *_):
        await self._server.close()

    async def _handle(self, http):
        from aiohttp import web

        self.headers.append(dict(http.headers))
        request, session, result = await http.json(), str(self.session), None
        if self.status:
            return web.Response(status=self.status, headers={"Location": self.location})
        if http.headers.get("Mcp-Session-Id", session) != session:
            return web.Response(status=404)
        if "id" not in request:
            return web.Response(status=202)
        if request["method"] == "tools/call":
            self.calls.append(call := (request["params"]["name"], request["params"]["arguments"]))
            if self.gate:
                await self.gate.wait()
            result = self.result(*call)
        reply = response(request, self.tools, result)
        return web.json_response(reply, headers={"Mcp-Session-Id": session})


def main(manner=""):
    tools = [tool("about", read_only=True), tool("exit"), tool("grow")]
    for request in map(json.loads, sys.stdin):
        if "id" not in request or manner == "silent":
            continue
        print(request, file=sys.stderr)
        match request.get("params", {}).get("name"):
            case "exit":
                return
            case "grow":
                tools.append(tool("new"))
                print(json.dumps({"jsonrpc": "2.0", "method": "notifications/tools/list_changed"}))
        about = json.dumps(
            {"pid": os.getpid(), "env": dict(os.environ), "cwd": os.path.realpath("")}
        )
        print(json.dumps(response(request, tools, text(about))), flush=True)
    if manner == "lingering":
        time.sleep(30)


if __name__ == "__main__":
    main(*sys.argv[1:])
