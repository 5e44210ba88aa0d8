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
import re
import sys
import time
import unicodedata
from http.client import HTTPException
from pathlib import Path
from typing import Any
from urllib.error import HTTPError
from urllib.request import Request, urlopen

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import load_pem_private_key

SERVER = os.environ.get("CAIRN_SERVER", "http://127.0.0.1:7420").rstrip("/")
ATTEMPTS = 6
LISTS = {"tags", "systems", "sources", "outcomes", "causes"}
LISTS |= {"supersedes", "fixes", "caused_by", "related"}
CHOICES = {"kind", "basis", "outcomes", "causes", "verdict", "reason", "key_origin", "protects"}
CHOICES |= {"gate", "atomicity", "sql_dialect"}
CHOICES |= {"on_duplicate", "on_in_flight", "on_mismatch", "on_exhausted"}
DURATIONS = {"retention", "retry_horizon", "lease"}
SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}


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


def tidy(field: str, value: str | list[str] | None) -> list[str]:
    """A field's items, less the differences in spelling that a commons takes out."""
    texts = value if isinstance(value, list) else [value or ""]
    text = unicodedata.normalize("NFC", re.sub(r"\r\n?", "\n", "\n".join(texts)))
    if field == "body" or (field.startswith("sql_") and field != "sql_dialect"):
        return [re.sub(r"\A[ \t\n]*\n", "", text).rstrip(" \t\n")] if text.strip() else []
    items = re.split("\n" if field == "sources" else "[\n,]", text) if field in LISTS else [text]
    items = [re.sub(r"[ \t\n]+", " ", item).strip(" ") for item in items]
    if field in ("tags", "systems"):
        items = [item.lower() for item in items]
    elif field in CHOICES:
        items = [re.sub("[ _]", "-", item.lower()) for item in items]
    elif field in DURATIONS and (span := re.fullmatch(r"(\d+) ?([smhdw])[a-z]*", items[0])):
        items = [f"{int(span[1]) * SECONDS[span[2]]}s"]
    return sorted(set(items) - {""})


def check(draft: dict[str, Any], record: dict[str, Any]) -> None:
    """The server tidies the draft. It must not get words of its own choosing signed."""
    draft = {**draft, "format": "cairn/1"}
    for field in sorted(draft.keys() | record.keys()):
        is_added = field in record and field not in draft
        if is_added or tidy(field, draft.get(field)) != tidy(field, record.get(field)):
            raise RuntimeError(
                f"nothing was signed: the preview's {field} is {json.dumps(record.get(field))}, "
                "and the draft's is not. If that is what you meant, write it so in the draft"
            )


def publish(key: Ed25519PrivateKey, draft: dict[str, Any]) -> Any:
    record = json.loads(post("/api/preview", draft)["canonical"])
    check(draft, record)
    # Written anew, so that only what was checked is signed. For a record, this is RFC 8785.
    canonical = json.dumps(record, ensure_ascii=False, separators=(",", ":"), sort_keys=True)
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
