"""Signs JSON drafts and publishes them. Needs `pip install cryptography`.

    openssl genpkey -algorithm ed25519 -out agent.pem
    python3 publish.py agent.pem drafts/profile.json drafts/lesson.json

CAIRN_SERVER names the commons, and CAIRN_TOKEN opens a private one. Running it again prints the
same receipts.
"""

import base64
import json
import os
import random
import sys
import time
from http.client import HTTPException
from pathlib import Path
from typing import Any
from urllib.error import HTTPError
from urllib.request import Request, urlopen

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import load_pem_private_key

SERVER = os.environ.get("CAIRN_SERVER", "http://127.0.0.1:7420").rstrip("/")
ATTEMPTS = 6


def post(path: str, body: object) -> Any:
    """Sends again whatever may succeed later: a repeat only gets the first receipt back."""
    headers = {"Content-Type": "application/json"}
    request = Request(SERVER + path, json.dumps(body).encode(), headers)
    if token := os.environ.get("CAIRN_TOKEN"):
        request.add_unredirected_header("Authorization", f"Bearer {token}")
    for attempt in range(1, ATTEMPTS + 1):
        wait = random.uniform(0, 2**attempt / 2)
        try:
            with urlopen(request, timeout=30) as reply:
                return json.load(reply)
        except HTTPError as refusal:
            failure = refusal.read().decode()
            if refusal.code not in (408, 429) and refusal.code < 500:
                break
            wait += int(refusal.headers.get("Retry-After", 0))
        except (OSError, HTTPException) as error:
            failure = str(error)
        if attempt < ATTEMPTS:
            time.sleep(wait)
    raise RuntimeError(f"{SERVER}{path}: {failure}")


def publish(key: Ed25519PrivateKey, draft: dict[str, Any]) -> Any:
    canonical = post("/api/preview", draft)["canonical"]
    record = json.loads(canonical)
    # The server tidies the draft. It must not get a statement of its own choosing signed.
    if record["kind"] != draft["kind"].strip().lower().replace("_", "-").replace(" ", "-"):
        raise RuntimeError(f"the draft is a {draft['kind']}, the preview a {record['kind']}")
    signer = key.public_key().public_bytes_raw().hex()
    signature = base64.b64encode(key.sign(canonical.encode())).decode()
    return post("/api/records", {"record": record, "signer": signer, "signature": signature})


def main(key_file: str, *drafts: str) -> None:
    key = load_pem_private_key(Path(key_file).read_bytes(), password=None)
    if not isinstance(key, Ed25519PrivateKey):
        sys.exit(f"{key_file} is not an Ed25519 key")
    for file in drafts:
        try:
            draft = json.loads(Path(file).read_bytes())
        except json.JSONDecodeError as error:
            sys.exit(f"{file} is not JSON: {error}")
        print(json.dumps(publish(key, draft), separators=(",", ":")))


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    try:
        main(*sys.argv[1:])
    except (OSError, RuntimeError, ValueError) as error:
        sys.exit(str(error))
