"""MiniStack on loopback, and an environment from which no real AWS account can be reached."""

import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import botocore.config
import botocore.session

from stack.processes import LOOPBACK, TOOLS_BIN, Process

REGION = "us-east-1"
DUMMY_KEY = "test"
# A full garbage collection stops the emulator for up to half a second, which a receiver takes for an outage.
MINISTACK = "import gc; gc.set_threshold(700, 10, 1 << 30); from ministack.app import main; main()"


def local_env(aws_url: str) -> dict[str, str]:
    """The shell's environment, without anything that could lead a tool or a function to AWS."""
    foreign = ("AWS_", "WEBHOOK_", "CARGO_LAMBDA_")
    return {name: value for name, value in os.environ.items() if not name.startswith(foreign)} | {
        "AWS_ACCESS_KEY_ID": DUMMY_KEY,
        "AWS_SECRET_ACCESS_KEY": DUMMY_KEY,
        "AWS_REGION": REGION,
        "AWS_DEFAULT_REGION": REGION,
        "AWS_ENDPOINT_URL": aws_url,
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "WEBHOOK_LOCAL_AWS_PORT": aws_url.rpartition(":")[2],
        "NO_PROXY": f"{LOOPBACK},localhost",
        "no_proxy": f"{LOOPBACK},localhost",
        "PATH": os.pathsep.join([str(TOOLS_BIN), os.environ["PATH"]]),
    }


class Emulator:
    def __init__(self, port: int, log: Path, extra_env: Mapping[str, str] | None = None) -> None:
        self.port = port
        self.url = f"http://{LOOPBACK}:{port}"
        self.env = local_env(self.url)
        self._log = log
        self._extra_env = dict(extra_env or {})
        self._clients: dict[str, Any] = {}
        # Keeps the shell's profile and the files in ~/.aws out of it.
        nowhere = (None, None, os.devnull, None)
        self._session = botocore.session.Session(
            {"profile": (None, None, None, None), "config_file": nowhere, "credentials_file": nowhere}
        )

    def __enter__(self) -> "Emulator":
        self._log.parent.mkdir(parents=True, exist_ok=True)
        self._log_file = self._log.open("w", buffering=1)
        # MiniStack reads plainly named variables such as AUTH and SERVICES, so it inherits none.
        env = {name: value for name, value in self.env.items() if name.startswith("AWS_") or name == "PATH"}
        env |= {
            "BIND_HOST": LOOPBACK,
            "MINISTACK_HOST": LOOPBACK,
            "GATEWAY_PORT": str(self.port),
            "SFTP_ENABLED": "0",
            "IOT_MTLS_ENABLED": "0",
            "DOCKER_HOST": f"unix://{os.devnull}",
            "LOG_LEVEL": "WARNING",
        }
        self.process = Process(
            [sys.executable, "-c", MINISTACK], env | self._extra_env, lambda line: print(line, file=self._log_file)
        )
        self.process.name = "MiniStack"
        try:
            self.process.wait_for_port(self.port, self._log)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.process.stop()
        self._log_file.close()

    def client(self, service: str) -> Any:
        if service not in self._clients:
            self._clients[service] = self._session.create_client(
                service,
                region_name=REGION,
                endpoint_url=self.url,
                aws_access_key_id=DUMMY_KEY,
                aws_secret_access_key=DUMMY_KEY,
                config=botocore.config.Config(
                    proxies={}, defaults_mode="legacy", use_fips_endpoint=False, use_dualstack_endpoint=False
                ),
            )
        return self._clients[service]
