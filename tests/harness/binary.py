"""Running the tally binary."""

import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from harness import ROOT
from harness.rows import Row, parse_rows

BINARY = Path(os.environ.get("TALLY_BIN", ROOT / "build/tally")).resolve()
MASK_KEY = "a key for tests"
PATIENCE_SECONDS = 120
SANITIZER_STATUS = 99  # by default it is 1, which would pass for an expected failure


def wait_until[T](probe: Callable[[], T], seconds: float = PATIENCE_SECONDS) -> T:
    """Polls until `probe` returns something true."""
    deadline = time.monotonic() + seconds
    while not (result := probe()):
        assert time.monotonic() < deadline, f"still waiting after {seconds} s"
        time.sleep(0.02)
    return result


def environment() -> dict[str, str]:
    """Ours, without the servers and settings that the developer's shell may name."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("TALLY_")}
    return inherited | {
        "TALLY_MASK_KEY": MASK_KEY,
        "ASAN_OPTIONS": f"exitcode={SANITIZER_STATUS}",
        "UBSAN_OPTIONS": f"exitcode={SANITIZER_STATUS}:print_stacktrace=1",
        "TSAN_OPTIONS": f"exitcode={SANITIZER_STATUS}:halt_on_error=1",
    }


class Background:
    """A command that runs while the test goes on. Its stdout and stderr go to one log."""

    def __init__(self, command: list[str], variables: dict[str, str], directory: Path) -> None:
        descriptor, name = tempfile.mkstemp(".log", dir=directory)
        self._log_path = Path(name)
        with open(descriptor, "wb") as log:
            self.process = subprocess.Popen(
                command, env=variables, cwd=directory, stdin=subprocess.PIPE, stdout=log, stderr=log
            )

    @property
    def log(self) -> str:
        return self._log_path.read_text(errors="replace")

    def wait_until[T](self, probe: Callable[[], T]) -> T:
        """Fails at once if the process ends first."""

        def probe_while_alive() -> T:
            ended = self.process.poll() is not None
            result = probe()
            assert result or not ended, f"exited with {self.process.returncode}:\n{self.log}"
            return result

        return wait_until(probe_while_alive)

    def wait(self, status: int = 0) -> None:
        """Closes its stdin and waits for it to end."""
        self.process.communicate(timeout=PATIENCE_SECONDS)
        assert self.process.returncode == status, f"exit {self.process.returncode}:\n{self.log}"

    def stop(self) -> None:
        self.process.send_signal(signal.SIGTERM)
        self.wait()

    def kill(self) -> None:
        self.process.kill()
        self.process.communicate()


class Tally:
    """Runs tally in `directory`, with the variables in `env`."""

    def __init__(self, directory: Path, binary: Path = BINARY) -> None:
        self.directory = directory
        self.binary = binary
        self.env = environment()
        self._started: list[Background] = []

    def __call__(
        self, *arguments: object, status: int = 0, stdin: str = ""
    ) -> subprocess.CompletedProcess[str]:
        """Runs a command to its end and checks its exit status."""
        result = subprocess.run(
            [self.binary, *map(str, arguments)],
            env=self.env,
            cwd=self.directory,
            input=stdin,
            capture_output=True,
            encoding="utf-8",
            timeout=PATIENCE_SECONDS,
        )
        assert result.returncode == status, f"exit {result.returncode}:\n{result.stderr}"
        return result

    def start(self, *arguments: object) -> Background:
        started = Background([str(self.binary), *map(str, arguments)], self.env, self.directory)
        self._started.append(started)
        return started

    def views(self, pipeline: Path, *arguments: object) -> dict[str, list[Row]]:
        """Every published view's rows, from `tally run`."""
        out = Path(tempfile.mkdtemp(dir=self.directory))
        self("run", pipeline, *arguments, "--format", "json", "--out", out)
        self._check_plan_can_be_stored(pipeline)
        return read_views(out)

    def _check_plan_can_be_stored(self, pipeline: Path) -> None:
        """With --state, `check` shows the plan as read back from its stored form."""
        planned = self("check", pipeline, "--explain").stdout
        stored = self("check", pipeline, "--explain", "--state", "no-state").stdout
        assert stored.startswith(planned)

    def write(self, name: str, text: str) -> Path:
        path = self.directory / name
        path.write_text(text, encoding="utf-8")
        return path

    def close(self) -> None:
        for started in self._started:
            if started.process.poll() is None:
                started.kill()
        # A finding counts even if the test no longer cared for the process.
        for started in self._started:
            assert started.process.returncode != SANITIZER_STATUS, started.log


def read_views(out: Path) -> dict[str, list[Row]]:
    """What `tally run --format json --out` wrote."""
    return {path.stem: parse_rows(path.read_bytes().splitlines()) for path in out.glob("*.json")}
