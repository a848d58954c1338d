"""A small MCP server that can crash, stall and change its tools. Written by hand, in the handshake era of the protocol.

As a program it serves stdio. `tests.rig.mcp.Remote` serves the same tools over streamable HTTP.
In its folder, `calls` records each call, `tools.json` adds tools, and `down` or `mute` keep it from starting.
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

NAMES = ["echo", "pay", "crash", "stall", "grow", "reply", "refuse", "environment", "flood", "ask", "spawn"]
SCHEMA = {"type": "object", "properties": {"text": {"type": "string"}, "amount": {"type": "number"}}}
PAGE = 3
CHANGED = {"jsonrpc": "2.0", "method": "notifications/tools/list_changed"}


def tool(name, schema=SCHEMA, **more):
    return {"name": name, "inputSchema": schema, "annotations": {"readOnlyHint": True}} | more


def text(value):
    return {"content": [{"type": "text", "text": value}]}


def answer(folder, request):
    """The reply to a request that needs nothing of the transport."""
    params, reply = request.get("params", {}), {"jsonrpc": "2.0", "id": request["id"]}
    match request["method"], params.get("name"), params.get("arguments"):
        case "initialize", _, _:
            capabilities, info = {"tools": {"listChanged": True}}, {"name": "test", "version": "1"}
            result = {"protocolVersion": "2025-06-18", "capabilities": capabilities, "serverInfo": info}
        case "tools/list", _, _:
            extra = json.loads(path.read_text()) if (path := folder / "tools.json").exists() else []
            tools, start = [*map(tool, NAMES), *extra], int(params.get("cursor", 0))
            more = {"nextCursor": str(start + PAGE)} if start + PAGE < len(tools) else {}
            result = {"tools": tools[start : start + PAGE]} | more
        case "tools/call", "refuse", _:
            return reply | {"error": {"code": -32602, "message": "Not today"}}
        case "tools/call", "reply", args:
            result = json.loads(args["text"])
        case "tools/call", "environment", _:
            result = text(json.dumps(dict(os.environ)))
        case "tools/call", "flood", args:
            result = text("x" * int(args["amount"]))
        case "tools/call", name, args:
            result = text(f"{name} {json.dumps(args)}")
        case _:
            return reply | {"error": {"code": -32601, "message": "Method not found"}}
    return reply | {"result": result}


def record(folder, request):
    """The name of the tool that is called, if one is."""
    if request.get("method") != "tools/call":
        return None
    name = request["params"]["name"]
    with (folder / "calls").open("a") as calls:
        print(name, file=calls)
    if name == "grow":
        (folder / "tools.json").write_text(json.dumps([tool("grown")]))
    return name


def _send(message):
    print(json.dumps(message), flush=True)


def _note_pid(folder, pid):
    with (folder / "pids").open("a") as pids:
        print(pid, file=pids)


def _serve(folder):
    _note_pid(folder, os.getpid())
    print("Starting with the key", os.environ.get("API_KEY"), file=sys.stderr, flush=True)
    print("A banner on stdout", flush=True)
    if (folder / "down").exists():
        sys.exit(3)
    while (folder / "mute").exists():
        time.sleep(0.05)
    for request in map(json.loads, sys.stdin):
        match record(folder, request):
            case "crash":
                os._exit(7)
            case "stall":
                time.sleep(600)
            case "grow":
                _send(CHANGED)
            case "spawn":
                _note_pid(folder, subprocess.Popen(["sleep", "600"]).pid)
            case "ask":
                _send({"jsonrpc": "2.0", "id": "question"} | json.loads(request["params"]["arguments"]["text"]))
                request["params"]["arguments"] = json.loads(sys.stdin.readline())
        if "id" in request:
            _send(answer(folder, request))


if __name__ == "__main__":
    _serve(Path.cwd())
