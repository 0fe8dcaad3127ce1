"""A newcomer's clone of the project."""

import os
import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path

from harness import ROOT
from harness.binary import BINARY, environment

_PATIENCE_SECONDS = 600  # enough to compile everything, should the objects be out of date


class Checkout:
    """A clone of the files that git would commit now.

    It is given the objects of the binary under test, so that `make` has only to find each one's
    source and headers, and link them.
    """

    def __init__(self, directory: Path) -> None:
        origin = directory / "origin.git"
        self.path = directory / "tally"
        git = ["git", f"--git-dir={origin}", f"--work-tree={ROOT}"]
        author = ["-c", "user.name=test", "-c", "user.email=", "-c", "commit.gpgsign=false"]
        for command in [
            ["git", "init", "--quiet", "--bare", str(origin)],
            [*git, "add", "--all"],
            [*git, *author, "commit", "--quiet", "--message=Snapshot"],
            ["git", "clone", "--quiet", origin.as_uri(), str(self.path)],
        ]:
            subprocess.run(command, check=True, cwd=ROOT)

        for source in self.path.iterdir():
            if (objects := BINARY.parent / source.name).is_dir():
                shutil.copytree(objects, self.path / "build" / source.name, copy_function=_copy)

    def shell(self, script: str, variables: Mapping[str, str] | None = None) -> str:
        """Runs bash at the top of the clone, and returns what it printed."""
        own = {name: text for name, text in environment().items() if not name.startswith("MAKE")}
        cache = {name: text for name, text in os.environ.items() if name == "TALLY_CACHE"}
        result = subprocess.run(
            ["bash", "-euo", "pipefail", "-c", script],
            env={**own, **cache, "BUILD": "build", **(variables or {})},
            cwd=self.path,
            capture_output=True,
            text=True,
            timeout=_PATIENCE_SECONDS,
        )
        assert result.returncode == 0, f"{script}\n{result.stdout[-2000:]}\n{result.stderr}"
        return result.stdout


def _copy(source: str, target: str) -> None:
    """With a new date, and without the test programs."""
    if Path(source).suffix in (".o", ".d"):
        shutil.copyfile(source, target)
