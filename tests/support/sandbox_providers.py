"""Stand-ins on loopback for Daytona's and Modal's servers, as their SDKs expect them. Commands run in bubblewrap."""

import asyncio
import email
import json
import shutil
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from socket import create_server
from urllib.parse import parse_qs, urlsplit

KEY = "dtn_4f9c2b7e81d05a36c9e7f1b8"
MODAL = {"type": "modal", "MODAL_TOKEN_ID": "ak-Zq83hT6bW1xk", "MODAL_TOKEN_SECRET": "as-P0v7Rm2Lc9Yd4Ns5"}


class Machine:
    """A sandbox whose files last: a folder as its root, with the host's programs."""

    def __init__(self, root):
        self.root = root
        for name in ("tmp", "root"):
            (root / name).mkdir(parents=True)

    def run(self, *argv, input=b""):
        line = [shutil.which("bwrap"), "--die-with-parent", "--unshare-pid", "--unshare-net", "--bind", self.root, "/"]
        for folder in ("/usr", "/bin", "/lib", "/lib64", "/etc/alternatives"):
            line += ["--ro-bind-try", folder, folder]
        line += ["--proc", "/proc", "--dev", "/dev", "--chdir", "/", *argv]
        env = {"PATH": "/usr/bin:/bin:/opt/of-the-image", "HOME": "/root"}
        return subprocess.run(line, input=input, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)

    def sh(self, script):
        return self.run("/bin/sh", "-c", script).stdout.decode()


class Machines(dict):
    def __init__(self, folder):
        self._folder = Path(folder)

    def new(self):
        """Its id, which has the form of Modal's, and the machine."""
        name = f"sb-{len(self):022}"
        self[name] = Machine(self._folder / name)
        return name, self[name]


class _Daytona(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def _answer(self, status, body, **headers):
        content = json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", "Content-Length": len(content), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    def do_GET(self):
        server, address = self.server, urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        server.requests.append(address.path)
        if self.headers["Authorization"] != f"Bearer {KEY}":
            return self._answer(401, {"message": f"Invalid credentials: {self.headers['Authorization']}"})
        if server.moved_to:
            return self._answer(307, {}, Location=server.moved_to + self.path)
        match self.command, *address.path.split("/")[1:]:
            case "GET", "api", "sandbox", name if name in server.machines:
                return self._answer(200, self._description(name))
            case "POST", "toolbox", name, "files", "upload-v2":
                (path,) = parse_qs(address.query)["path"]
                form = email.message_from_bytes(f"Content-Type: {self.headers['Content-Type']}\r\n\r\n".encode() + body)
                (server.machines[name].root / path[1:]).write_bytes(form.get_payload(0).get_payload(decode=True))
                return self._answer(200, {"name": Path(path).name, "path": path, "type": "file"})
            case "POST", "toolbox", name, "process", "execute":
                done = server.machines[name].run("/bin/sh", "-c", json.loads(body)["command"])
                return self._answer(200, {"exitCode": done.returncode, "result": done.stdout.decode(errors="replace")})
        return self._answer(404, {"message": "Sandbox not found"})

    do_POST = do_GET

    def _description(self, name):
        return {
            **dict.fromkeys(("id", "name", "organizationId"), name),
            **dict.fromkeys(("public", "networkBlockAll", "kvm"), False),
            **{"user": "root", "env": {}, "labels": {}, "target": "us", "cpu": 1, "gpu": 0, "memory": 1, "disk": 1},
            "toolboxProxyUrl": f"{self.server.toolbox_at or self.server.url}/toolbox",
        }


class Daytona(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, machines):
        super().__init__(("127.0.0.1", 0), _Daytona)
        self.machines, self.requests = machines, []
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.toolbox_at = self.moved_to = None
        self.provider = {"type": "daytona", "DAYTONA_API_KEY": KEY, "DAYTONA_API_URL": f"{self.url}/api"}

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Modal:
    """The calls that the SDK makes to run a command: those of its control plane, and of a sandbox's router."""

    def __init__(self, machines, url):
        self._machines, self._url = machines, url
        self._started, self._input = {}, {}
        self._threads = ThreadPoolExecutor(50)

    def __mapping__(self):
        from grpclib.const import Cardinality, Handler
        from modal_proto import api_pb2, task_command_router_pb2

        def handler(module, method):
            async def answer(stream):
                fields = await getattr(self, method.name)(await stream.recv_message(), stream.metadata)
                await stream.send_message(reply(**fields))

            request, reply = (getattr(module, kind.name) for kind in (method.input_type, method.output_type))
            cardinality = Cardinality.UNARY_STREAM if method.server_streaming else Cardinality.UNARY_UNARY
            return Handler(answer, cardinality, request, reply)

        return {
            f"/{service.full_name}/{method.name}": handler(module, method)
            for module in (api_pb2, task_command_router_pb2)
            for service in module.DESCRIPTOR.services_by_name.values()
            for method in service.methods
            if hasattr(self, method.name)
        }

    async def SandboxGetTaskId(self, request, metadata):
        from grpclib import GRPCError, Status

        if metadata["x-modal-token-secret"] != MODAL["MODAL_TOKEN_SECRET"]:
            raise GRPCError(Status.UNAUTHENTICATED, f"Invalid credentials: {metadata['x-modal-token-secret']}")
        if request.sandbox_id not in self._machines:
            raise GRPCError(Status.NOT_FOUND, "Sandbox not found")
        return {"task_id": request.sandbox_id}

    async def TaskGetCommandRouterAccess(self, request, metadata):
        return {"url": self._url, "jwt": "scripted"}

    async def TaskExecStart(self, request, metadata):
        self._started[request.exec_id], self._input[request.exec_id] = request, b""
        return {}

    async def TaskExecStdinWrite(self, request, metadata):
        self._input[request.exec_id] += request.data
        return {}

    async def TaskExecStdioRead(self, request, metadata):
        argv, given = self._started[request.exec_id].command_args, self._input.pop(request.exec_id)
        run = partial(self._machines[request.task_id].run, *argv, input=given)
        done = await asyncio.get_running_loop().run_in_executor(self._threads, run)
        return {"data": done.stdout}


@contextmanager
def modal_server(machines):
    """Yields its address."""
    from grpclib.server import Server

    listener = create_server(("127.0.0.1", 0))
    url, over = f"http://127.0.0.1:{listener.getsockname()[1]}", threading.Event()

    async def serve():
        server = Server([_Modal(machines, url)])
        await server.start(sock=listener)
        await asyncio.to_thread(over.wait)
        server.close()

    (thread := threading.Thread(target=asyncio.run, args=(serve(),))).start()
    try:
        yield url
    finally:
        over.set()
        thread.join()
