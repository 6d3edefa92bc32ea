"""Ports of our loopback, on a container's own: for a model or an MCP server that listens only there.

The bytes travel over the standard streams of one `docker exec`, so the engine may be on another machine.
"""

import asyncio
import base64
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager, suppress

from skilljudge.sandbox.docker.engine import CALL_SECONDS, EngineError
from skilljudge.sandbox.docker.sandbox import DockerSandbox

# Each line is a connection's number, a verb and its value.
_FAR_END = """
const net = require('net'), sockets = new Map(); let count = 0;
const say = (...words) => process.stdout.write(words.join(' ') + '\\n');
const listen = port => new Promise(ready => net.createServer({allowHalfOpen: true}, socket => {
  const id = String(++count);
  sockets.set(id, socket);
  say(id, 'open', port);
  socket.on('data', data => say(id, 'data', data.toString('base64'))).on('end', () => say(id, 'end', ''));
  socket.on('error', () => {}).on('close', () => { sockets.delete(id); say(id, 'close', ''); });
}).listen(port, '127.0.0.1', ready));
Promise.all(process.argv.slice(1).map(listen)).then(() => say('ready'));
require('readline').createInterface({input: process.stdin}).on('close', () => process.exit()).on('line', line => {
  const [id, verb, value] = line.split(' ');
  verb === 'data' ? sockets.get(id)?.write(Buffer.from(value, 'base64')) : sockets.get(id)?.end();
});
"""
_CHUNK = 1 << 16


@asynccontextmanager
async def tunnel(sandbox: DockerSandbox, node: str, ports: Collection[int]) -> AsyncIterator[None]:
    """`node` is the place of Node.js in the container."""
    pipe = asyncio.subprocess.PIPE
    argv = sandbox.command_line(node, "-e", _FAR_END, *map(str, ports))
    far = await asyncio.create_subprocess_exec(
        *argv, stdin=pipe, stdout=pipe, stderr=asyncio.subprocess.STDOUT, limit=4 * _CHUNK, start_new_session=True
    )
    assert far.stdin and far.stdout
    near, serving = _NearEnd(far.stdout, far.stdin, ports), None
    try:
        said = b"no answer"
        with suppress(TimeoutError):
            said = await asyncio.wait_for(far.stdout.readline(), CALL_SECONDS)
        if said != b"ready\n":
            raise EngineError(f"our loopback cannot be brought into the container: {said.decode(errors='replace')}")
        serving = asyncio.ensure_future(near.serve())
        yield
    finally:
        if serving:
            serving.cancel()
        near.close()
        with suppress(ProcessLookupError):
            far.kill()
        await far.communicate()


class _NearEnd:
    def __init__(self, lines: asyncio.StreamReader, replies: asyncio.StreamWriter, ports: Collection[int]) -> None:
        self._lines, self._replies, self._ports = lines, replies, ports
        self._connections: dict[bytes, tuple[asyncio.StreamWriter, asyncio.Future[None]]] = {}

    async def serve(self) -> None:
        async for line in self._lines:
            with suppress(ValueError, OSError):
                number, verb, value = line.rstrip(b"\n").split(b" ")
                await self._obey(number, verb, value)

    async def _obey(self, number: bytes, verb: bytes, value: bytes) -> None:
        if verb == b"open" and int(value) in self._ports:
            try:
                reader, writer = await asyncio.open_connection("localhost", int(value))
            except OSError:
                self._replies.write(number + b" end\n")
                return
            self._connections[number] = writer, asyncio.ensure_future(self._send_back(number, reader))
        elif number in self._connections:
            writer, _ = self._connections[number]
            if verb == b"data":
                writer.write(base64.b64decode(value))
                await writer.drain()
            elif verb == b"end":
                writer.write_eof()
            else:
                self._drop(number)

    async def _send_back(self, number: bytes, reader: asyncio.StreamReader) -> None:
        with suppress(OSError):
            while chunk := await reader.read(_CHUNK):
                self._replies.write(b"%s data %s\n" % (number, base64.b64encode(chunk)))
                await self._replies.drain()
        self._replies.write(number + b" end\n")

    def _drop(self, number: bytes) -> None:
        writer, sending = self._connections.pop(number)
        sending.cancel()
        writer.close()

    def close(self) -> None:
        for number in list(self._connections):
            self._drop(number)
