"""How many of the tests' faulty handlers a burst of simultaneous duplicates catches.

Run it under .ci/with-services, with the path of the cairn binary. Each handler gets the burst that
a team would write, against two workers, and then a live trial.
"""

import os
import socket
import subprocess
import sys
import tempfile
import threading
import time
import tomllib
import uuid
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.request import Request, urlopen

import psycopg
from redis import Redis

HANDLERS = Path(__file__).parent.parent / "tests/outside/live"
CASES = tomllib.loads((HANDLERS / "cases.toml").read_text())
ROUNDS, DUPLICATES = 20, 10

charges: Counter[str] = Counter()
keys: set[str] = set()
lock = threading.Lock()


class Payments(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        order = self.rfile.read(int(self.headers["Content-Length"])).decode()
        key = self.headers["Idempotency-Key"] or uuid.uuid4().hex
        with lock:
            charges[order] += key not in keys
            keys.add(key)
        self.send_response(200)
        self.end_headers()

    def log_message(self, format: str, *args: object) -> None:
        pass


@contextmanager
def worker(run: str) -> Iterator[int]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = ["sh", "-c", f"exec {run} {port}"]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        for _ in range(600):
            with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                break
            time.sleep(0.05)
        yield port
    finally:
        process.kill()
        process.wait()


def send(port: int, handler: str, order: str, start: threading.Barrier) -> None:
    start.wait()
    with suppress(OSError):
        urlopen(Request(f"http://127.0.0.1:{port}/{handler}", order.encode()), timeout=30).close()


def burst_catches(run: str, handler: str, parts: list[str]) -> bool:
    orders = [uuid.uuid4().hex for _ in range(ROUNDS)]
    with ExitStack() as stack:
        ports = [stack.enter_context(worker(run)) for _ in range(2)]
        for order in orders:
            start = threading.Barrier(DUPLICATES)
            with ThreadPoolExecutor(DUPLICATES) as senders:
                for number in range(DUPLICATES):
                    senders.submit(send, ports[number % 2], handler, order, start)
        # Some handlers work on after they have answered.
        time.sleep(1)
    with psycopg.connect(os.environ["DATABASE_URL"]) as db:
        shipments = Counter(row[0] for row in db.execute("SELECT order_id FROM shipments"))
        db.execute("DELETE FROM inbox")
    counts = charges if "charge" in parts else shipments
    if "credit" in parts:
        cache = Redis.from_url(os.environ["REDIS_URL"])
        return any(cache.get(f"credit:{order}") != b"1" for order in orders)
    return any(counts[order] != 1 for order in orders)


def trial_catches(run: str, handler: str, parts: list[str]) -> bool:
    plan = CASES["common"].replace("HANDLER", handler)
    with tempfile.NamedTemporaryFile("w", suffix=".toml") as file:
        print(plan, *(CASES["parts"][part] for part in parts), file=file, flush=True)
        command = [sys.argv[1], "trial", file.name]
        ended = subprocess.run(command, env=os.environ | {"RUN": run}, capture_output=True)
    return b"The shortest schedule that fails" in ended.stdout


def main() -> None:
    payments = ThreadingHTTPServer(("127.0.0.1", 0), Payments)
    threading.Thread(target=payments.serve_forever, daemon=True).start()
    os.environ["PAYMENTS_URL"] = f"http://127.0.0.1:{payments.server_port}"
    os.environ["HANDLERS"] = str(HANDLERS.resolve())
    with psycopg.connect(os.environ["DATABASE_URL"]) as db:
        db.execute((HANDLERS / "tables.sql").read_bytes())

    faulty = by_burst = by_trial = 0
    for driver, cases in CASES["cases"].items():
        for handler, case in cases.items():
            if "first" in case:
                subject = CASES["run"][driver], handler, case["parts"].split()
                burst, trial = burst_catches(*subject), trial_catches(*subject)
                print(f"    {driver} {handler}: burst {burst}, trial {trial}", file=sys.stderr)
                faulty, by_burst, by_trial = faulty + 1, by_burst + burst, by_trial + trial
    print(f"| Of {faulty} faulty handlers | Caught |\n|---|--:|")
    print(f"| by a live trial | {by_trial} |\n| by bursts of duplicates | {by_burst} |")


if __name__ == "__main__":
    main()
