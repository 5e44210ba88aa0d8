"""A signer that owes nothing to Cairn's code."""

import base64
import json

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

KEY = Ed25519PrivateKey.generate()


def canonical(draft):
    """Right for a draft that needs no tidying."""
    record = {"format": "cairn/1", **draft}
    return json.dumps(record, sort_keys=True, separators=(",", ":"), ensure_ascii=False)


def envelope(draft):
    return {
        "record": draft,
        "signer": KEY.public_key().public_bytes_raw().hex(),
        "signature": base64.b64encode(KEY.sign(canonical(draft).encode())).decode(),
    }
