"""The hookctl binary, run against a test's stack."""

import json
import subprocess

from stack import project
from stack.processes import Process, wait_until


class Following(Process):
    """A command that runs until it is stopped. `lines` has both its outputs."""

    def __init__(self, command, env):
        self.lines = []
        super().__init__(command, env, self.lines.append)
        self.wait_for("Waiting for events")

    def shown(self, *words):
        return [line for line in self.lines if all(word in line for word in words)]

    def wait_for(self, *words):
        return wait_until(lambda: self.shown(*words), f"a line with {words} among {self.lines}")


class RunsHookctl:
    """For a class with the stack's `name` and the emulator as `aws`."""

    def hookctl_command(self, *arguments):
        return [project.binary("hookctl"), "--stack", self.name, *map(str, arguments)]

    def hookctl(self, *arguments, stdin=b"", status=0, **env):
        done = subprocess.run(
            self.hookctl_command(*arguments), input=stdin, env=self.aws.env | env, capture_output=True
        )
        assert status in (done.returncode, None), (done.stdout, done.stderr)
        # `stdout` and `stderr` are whole. These leave out what names the stack, which one test checks for all.
        flags, title = f"--stack {self.name} --region us-east-1 ", f"Using the stack {self.name} in us-east-1.\n"
        done.text = done.stdout.decode(errors="replace").replace(flags, "")
        done.errors = done.stderr.decode().replace(flags, "").removeprefix(title)
        return done

    def follow(self, *arguments, **env):
        following = Following(self.hookctl_command(*arguments), self.aws.env | env)
        self.callback(following.stop)
        return following

    def hookctl_json(self, *arguments, status=0):
        return json.loads(self.hookctl(*arguments, "--json", status=status).text)
