"""Keeps the local stack's secrets in files, since the emulator forgets everything when it stops."""

import threading
from pathlib import Path

from stack.processes import StackError
from stack.resources import Resources

# A provider that signs with a private key has that under `senders`, for `hookctl send`.
KINDS = ("secrets", "senders")
# The forwarder has both a parameter and parameters under it, and a file cannot also be a directory.
IN_EMULATOR, ON_DISK = "secrets/forwarder/", "secrets/forwarder.d/"


class SecretFiles:
    def __init__(self, directory: Path, resources: Resources) -> None:
        self.directory, self.resources = directory, resources
        # What each parameter held when it was last loaded or saved, by its path under `directory`.
        self._known: dict[str, str] = {}
        self._saving = threading.Lock()

    def has(self, name: str) -> bool:
        return f"secrets/{name}" in self._known

    def load(self) -> None:
        for file in (file for kind in KINDS for file in (self.directory / kind).rglob("*")):
            if not file.is_file() or file.name.startswith(".") or file.name.endswith("~"):
                continue
            try:
                text = file.read_text("utf-8-sig").strip()
            except UnicodeDecodeError:
                raise StackError(f"{file} is not UTF-8 text; save it as UTF-8, not UTF-16") from None
            if text:
                path = file.relative_to(self.directory).as_posix().replace(ON_DISK, IN_EMULATOR)
                self.resources.put_parameter(path, text, "SecureString")
                self._known[path] = text

    def save(self) -> None:
        """Writes only what has changed in the emulator. A file that someone has edited meanwhile is left alone."""
        with self._saving:
            current = self._in_emulator()
            for path, text in current.items() - self._known.items():
                file = self._file(path)
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_text(text + "\n", "utf-8")
            for path in self._known.keys() - current.keys():
                self._file(path).unlink(missing_ok=True)
            self._known = current

    def _file(self, path: str) -> Path:
        return self.directory / path.replace(IN_EMULATOR, ON_DISK)

    def _in_emulator(self) -> dict[str, str]:
        found, pages = {}, self.resources.aws.client("ssm").get_paginator("get_parameters_by_path")
        for kind in KINDS:
            folder = self.resources.parameter(kind)
            for parameter in pages.paginate(Path=folder, Recursive=True, WithDecryption=True).search("Parameters"):
                found[kind + parameter["Name"].removeprefix(folder)] = parameter["Value"]
        return found
