"""Signatures and verdicts from programs outside Python."""

import base64
import json
import subprocess

from vectors.suite import NOW, ROOT

OPENSSL = "OpenSSL"


def hmac_hex(key: str | bytes, message: str) -> str:
    key = key.encode() if isinstance(key, str) else key
    command = ["openssl", "dgst", "-sha256", "-binary", "-mac", "HMAC", "-macopt", f"hexkey:{key.hex()}"]
    return subprocess.run(command, input=message.encode(), capture_output=True, check=True).stdout.hex()


def hmac_base64(key: str | bytes, message: str) -> str:
    return to_base64(bytes.fromhex(hmac_hex(key, message)))


def to_base64(data: bytes) -> str:
    return base64.b64encode(data).decode()


def node(module: str, expression: str, *args: str) -> str:
    """Evaluates `expression` at NOW, with the module as `sdk` and the arguments as `args`."""
    script = f"""Date.now = () => {NOW}000; const args = {json.dumps(args)}, sdk = await import("{module}");
        process.stdout.write(String(await {expression}))"""
    command = ["node", "--input-type=module", "--eval", script]
    return subprocess.check_output(command, cwd=ROOT / ".tools/vectors", text=True)
