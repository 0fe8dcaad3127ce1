"""The check behind `make lint-includes`."""

import subprocess

import pytest

from harness import ROOT

FOLDERS = ["app", "runtime", "sql", "aggregators", "ingest", "publish", "state", "core"]


def check(root, path, line):
    for folder in FOLDERS:
        (root / folder / "part").mkdir(parents=True)
    (root / path).write_text(f'#include <sys/stat.h>\n{line}\n#include "core/text.h"\n')
    return subprocess.run([ROOT / ".ci/check-includes", root], capture_output=True, text=True)


@pytest.mark.parametrize(
    ("path", "line"),
    [
        ("runtime/a.h", '#include "app/command.h"'),
        ("aggregators/part/a.c", '#include "sql/binder/scope.h"'),
        ("ingest/a.c", '#include "state/tables/table.h"'),
        ("publish/a.c", '#include "ingest/reader.h"'),
        ("core/a.cpp", "#include <state/tables/table.h>"),
        ("state/a.c", '#  include "../app/command.h"'),
        ("state/a.c", '#include "core/../app/command.h"'),
        ("app/a.c", '#include "tests/fuzz/rig.h"'),
    ],
)
def test_an_include_that_points_up_is_refused(tmp_path, path, line):
    result = check(tmp_path, path, line)
    assert result.returncode == 1
    assert result.stdout.startswith(f"{path}:2:{line}\n")


def test_an_include_that_points_down_passes(tmp_path):
    assert check(tmp_path, "publish/part/a.c", '#include "state/tables/key.h"').returncode == 0
