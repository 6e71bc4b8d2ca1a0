"""Many servers on the loopback that answer /v1/health, for gpuwatchctl fleet."""

import asyncio
import json
import threading


def health(status: str = "healthy", summary: str = "8 of 8 devices healthy", ids=()) -> bytes:
    return reply(200 if status in ("healthy", "degraded") else 503, json.dumps(
        {"status": status, "summary": summary, "reasons": [], "devices": [{"id": id} for id in ids]}))


def reply(code: int, body: str, header: str = "Content-Type: application/json") -> bytes:
    return f"HTTP/1.1 {code} X\r\n{header}\r\nContent-Length: {len(body.encode())}\r\n\r\n{body}".encode()


class FakeDaemons:
    """`answers` has the bytes that each address of 127.0.0.0/8 sends, or None to stay silent. All listen on
    one port."""

    def __init__(self, answers: dict):
        self.answers, self.requests, self.servers, self.port = answers, [], [], 0
        self.loop = asyncio.new_event_loop()
        for address in answers:
            self.servers.append(self.loop.run_until_complete(
                asyncio.start_server(self.serve, address, self.port)))
            self.port = self.servers[0].sockets[0].getsockname()[1]
        self.thread = threading.Thread(target=self.loop.run_forever)

    async def serve(self, reader, writer) -> None:
        try:
            self.requests.append((await reader.readuntil(b"\r\n\r\n")).decode())
            writer.write(self.answers[writer.get_extra_info("sockname")[0]] or b"")
            await reader.read()  # until the client hangs up
        except (ConnectionError, asyncio.IncompleteReadError):
            pass
        writer.close()

    def __enter__(self):
        self.thread.start()
        return self

    def __exit__(self, *_) -> None:
        self.loop.call_soon_threadsafe(self.loop.stop)
        self.thread.join()
        for server in self.servers:
            server.close()
        for task in asyncio.all_tasks(self.loop):
            self.loop.run_until_complete(task)
        self.loop.close()
