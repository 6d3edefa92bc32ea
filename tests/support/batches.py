"""The loopback judge with both providers' batch APIs. An answer of `DROP` makes that item expire."""

import json
from dataclasses import dataclass

from tests.support.judges import DROP, Asked, Http, JudgeHandler, LoopbackJudge, error, pass_all, response_to

QUEUE_FULL = {"code": "token_limit_exceeded", "message": "Enqueued token limit reached. Limit: 90,000 enqueued tokens."}


@dataclass
class Batch:
    protocol: str
    items: dict  # each request's body, by its id
    lines: list | None = None
    refused: bool = False
    ended: bool = False


class _Handler(JudgeHandler):
    def do_POST(self):
        judge, raw = self.server.judge, self.read_body()
        if self.path == "/v1/files":
            lines = [json.loads(line) for line in raw.split(b"\n") if line.startswith(b'{"custom_id"')]
            judge.uploads.append({line["custom_id"]: line["body"] for line in lines})
            return self.send(Http(200, {"id": str(len(judge.uploads) - 1), "object": "file"}))
        if self.path == "/v1/batches":
            judge.batches.append(Batch("openai", judge.uploads[int(json.loads(raw)["input_file_id"])]))
            waiting = sum(len(batch.items) for batch in judge.batches if not (batch.refused or batch.ended))
            judge.batches[-1].refused = waiting > judge.queue_limit
            if judge.batches[-1].refused and judge.refuses_at_once:
                return self.send(Http(429, {"error": QUEUE_FULL}))
        elif self.path == "/v1/messages/batches":
            items = {item["custom_id"]: item["params"] for item in json.loads(raw)["requests"]}
            judge.batches.append(Batch("anthropic", items))
        else:
            return self.send(error(404))
        return self.send(Http(200, {"id": f"batch_{len(judge.batches) - 1}"}))

    def do_GET(self):
        judge = self.server.judge
        name = next(part for part in self.path.split("/") if part.startswith("batch_"))
        if name in judge.forgotten:
            return self.send(error(404))
        if self.path.endswith(("/results", "/content")):
            lines = judge.results(judge.batches[int(name.removeprefix("batch_"))])
            return self.send(Http(200, "".join(json.dumps(line) + "\n" for line in lines).encode()))
        judge.polls += 1
        batch = judge.batches[int(name.removeprefix("batch_"))]
        if batch.refused:
            return self.send(Http(200, {"id": name, "status": "failed", "errors": {"data": [QUEUE_FULL]}}))
        batch.ended = not judge.held
        ended = {"processing_status": "ended", "status": "completed", "output_file_id": name}
        running = {"processing_status": "in_progress", "status": "in_progress"}
        return self.send(Http(200, {"id": name, **(running if judge.held else ended)}))


class BatchJudge(LoopbackJudge):
    def __init__(self, answer=pass_all):
        super().__init__(answer, handler=_Handler)
        self.batches, self.uploads, self.forgotten = [], [], set()
        self.held = False  # batches do not end while this is set
        self.polls = 0
        self.queue_limit = 50_000  # requests that may wait in all of OpenAI's batches together
        self.refuses_at_once = False

    def results(self, batch):
        """In reverse, since a provider promises no order."""
        if batch.lines is None:
            batch.lines = [self._line(id, Asked(batch.protocol, body)) for id, body in reversed(batch.items.items())]
        return batch.lines

    def _line(self, id, asked):
        answer = self.respond(asked)
        response = None if answer is DROP else response_to(asked, answer)
        if asked.protocol == "openai":
            if response is None:
                return {"custom_id": id, "response": None, "error": {"code": "batch_expired", "message": "expired"}}
            return {"custom_id": id, "response": {"status_code": response.status, "body": response.body}}
        if response is None:
            return {"custom_id": id, "result": {"type": "expired"}}
        if response.status == 200:
            return {"custom_id": id, "result": {"type": "succeeded", "message": response.body}}
        return {"custom_id": id, "result": {"type": "errored", "error": response.body}}
