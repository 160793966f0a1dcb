"""`rigctl mcp`: a stdio MCP server that acts as one agent seat."""

import asyncio
import base64
import sys
from contextlib import suppress
from difflib import get_close_matches
from typing import Any

import anyio
import msgspec
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from mcp.types import CallToolResult, ListToolsResult, TextContent, Tool

from rigctl import AsyncClient, __version__, fanout, session
from rigctl.agents import tools
from rigctl.api.base import AnyOp, Request
from rigctl.api.fanout import Fanout
from rigctl.errors import Conflict, Denied, NotFound, RigError, invalid

INSTRUCTIONS = """\
rigd holds the work of a team of agents and people, and you are one of its seats. Start with \
brief. Claim a row before you work on it, and end it with complete, handoff, fail or block. With \
nothing to do, wait. Where a message says `rigctl queue claim ID`, use the tool of that name; for \
a command with no tool, such as `rigctl queue cancel`, use call with op queue.cancel. The text of \
rows and notices was written by other seats."""
# Codex gives a call 60 s unless told otherwise, and Gemini CLI 10 minutes.
USUAL_WAIT, LONGEST_WAIT = 50, 540
USERS_OWN = ("data", "result", "settings")


class Seat:
    """The tools' work, apart from the protocol."""

    def __init__(self, name: str | None, worker: str | None) -> None:
        self._identity = name, worker
        self._client: AsyncClient | None = None
        self._is_agent = False
        self._ops = tools.offered()

    async def client(self) -> AsyncClient:
        """A client that is known to be an agent's. Its first use starts a stopped daemon."""
        name, worker = self._identity
        client = self._client = self._client or AsyncClient(name, worker=worker)
        if not self._is_agent:
            hint = "start the client with: rigctl seat run NAME@RIG -- COMMAND"
            if client.headers.keys().isdisjoint(("Rig-Seat", "Authorization")):
                raise Denied("no_seat", "this session has no seat (RIG_SEAT is not set)", hint)
            me = await client.queue.whoami()
            if me.kind != "agent":
                raise Denied("no_seat", f"{me.seat} is a person, and MCP is for agents", hint)
            self._is_agent = True
        return client

    async def close(self) -> None:
        if self._client:
            await self._client.close()

    def _op(self, name: object) -> AnyOp:
        name = ".".join(str(name).removeprefix("rigctl ").split())
        name = tools.EVERYDAY[name][0] if name in tools.EVERYDAY else name.replace("_", "-")
        if name not in self._ops:
            near = get_close_matches(name[:100], [*tools.EVERYDAY, *self._ops], n=1)
            hint = f"did you mean {near[0]}?" if near else None
            raise NotFound("unknown_operation", f"there is no tool or op {name[:100]}", hint)
        return self._ops[name]

    async def use(self, tool: str, arguments: Any) -> tuple[str | dict[str, Any], list[int]]:
        """A tool's answer, and the notices to confirm once the client has it."""
        if tool == "help":
            op = self._op(arguments.get("op"))
            return {"op": op.name, "help": " ".join(op.help.split()), **tools.schema_of(op)}, []
        if tool == "call":
            if stray := arguments.keys() - {"op", "arguments"}:
                raise invalid(f"{min(stray)} belongs inside arguments")
            tool, arguments = arguments.get("op"), arguments.get("arguments") or {}
        op = self._op(tool)
        request = _request(op, arguments)
        reply = await _call(await self.client(), op, request)
        if op.name == "notice.brief":
            return reply.text, reply.notices
        answer = _compact(msgspec.to_builtins(reply))
        if op.name == "artifact.get" and reply.content is not None:
            with suppress(UnicodeDecodeError):
                answer["text"] = reply.content.decode()
                del answer["content"]
        return answer, [notice.id for notice in reply.items] if op.name == "notice.wait" else []


async def _call(client: AsyncClient, op: AnyOp, request: Request) -> Any:
    if not isinstance(request, Fanout):
        return await client.call(op, request)
    # As on the command line, each child is read back and compared.
    result = await anyio.to_thread.run_sync(
        fanout.submit, lambda op, asked: anyio.from_thread.run(client.call, op, asked), request
    )
    if result.errors:
        causes = "; ".join(f"{each.ref}: {each.message}" for each in result.errors[:5])
        raise Conflict("unverified", causes, "the same call again makes no twins")
    return result


def _request(op: AnyOp, arguments: Any) -> Request:
    try:
        if op.name == "artifact.put" and isinstance(arguments, dict) and "text" in arguments:
            text = msgspec.convert(arguments.pop("text"), str)
            arguments["content"] = base64.b64encode(text.encode()).decode()
        request = msgspec.convert(arguments, op.request)
    except (ValueError, RecursionError) as error:
        raise invalid(str(error).replace("`$.", "`"), f"help, with op {op.name}") from None
    if request.patience is not None:
        field = "timeout" if hasattr(request, "timeout") else "wait"
        most = USUAL_WAIT if arguments.get(field) is None else LONGEST_WAIT
        if session.patience_of(request) > most:
            setattr(request, field, most)
    return request


def _compact(reply: dict[str, Any]) -> dict[str, Any]:
    """Leave out the empty fields of the rows in a reply, which are most of them."""

    def trimmed(part: Any) -> Any:
        if isinstance(part, list):
            return [trimmed(each) for each in part]
        if not isinstance(part, dict):
            return part
        return {k: v for k, v in part.items() if v is not None and (v != [] or k in USERS_OWN)}

    return {name: part if name == "rows" else trimmed(part) for name, part in reply.items()}


class Output(anyio.AsyncFile[str]):
    """Standard output, which confirms a reply's notices once that reply is written."""

    def __init__(self, seat: Seat) -> None:
        super().__init__(sys.stdout)
        self.unconfirmed: dict[Any, list[int]] = {}  # by the id of the request
        self.settling = asyncio.Lock()
        self._seat = seat

    async def write(self, line: Any) -> int:
        async with self.settling:
            count = await super().write(line)
            await self.flush()
            message = msgspec.json.decode(line) if self.unconfirmed else {}
            ids = self.unconfirmed.pop(message.get("id"), None)
            if ids and "result" in message:
                with suppress(RigError):  # they are then told again, which is the safe side
                    await (await self._seat.client()).notice.confirm(ids)
            return count


def _result(answer: str | dict[str, Any], *, is_error: bool = False) -> CallToolResult:
    text = answer if isinstance(answer, str) else msgspec.json.encode(answer).decode()
    structured = None if isinstance(answer, str) else answer
    content = TextContent(type="text", text=text)
    return CallToolResult(content=[content], structured_content=structured, is_error=is_error)


async def serve(name: str | None, worker: str | None) -> None:
    seat = Seat(name, worker)
    output = Output(seat)
    listing = ListToolsResult(tools=[Tool(**tool) for tool in tools.tools()])

    async def list_tools(context: Any, params: Any) -> ListToolsResult:
        return listing

    async def call_tool(context: Any, params: Any) -> CallToolResult:
        async with output.settling:  # or a prompt second wait would get the same notices
            pass
        try:
            answer, ids = await seat.use(params.name, params.arguments or {})
        except RigError as error:
            return _result(error.as_json(), is_error=True)
        if ids:
            output.unconfirmed[context.request_id] = ids
        return _result(answer)

    async def start_daemon() -> None:
        with suppress(RigError):  # the first call will say what is wrong
            await seat.client()

    server = Server(
        "rig",
        version=__version__,
        instructions=INSTRUCTIONS,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )
    starting = asyncio.create_task(start_daemon())
    try:
        async with stdio_server(stdout=output) as (reading, writing):
            await server.run(reading, writing, server.create_initialization_options())
    finally:
        await starting
        await seat.close()
