"""What `make install` and `make deb` deliver works with the checkout gone."""

import re
import shutil
import subprocess

import pytest

from harness import ROOT
from harness.binary import BINARY, Tally
from harness.checkout import Checkout
from harness.examples import example_sql, generate
from harness.oracle import Oracle

INSTALLED = {
    "bin/tally",
    "lib/systemd/system/tally@.service",
    "share/bash-completion/completions/tally",
    "share/doc/tally/docs/commands.md",
}


def output(*command):
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert not result.stderr
    return result.stdout


def files_under(root):
    return {str(path.relative_to(root)) for path in root.rglob("*") if path.is_file()}


def check_main_job(program, directory):
    directory.mkdir()
    files = generate("tmall", directory, 5000)
    sql = shutil.copy(example_sql("tmall"), directory)
    operands = [f"{table}={path.name}" for table, path in files.items()]
    views = Tally(directory, program).views(sql, *operands)
    Oracle(example_sql("tmall"), files).check_views(views)


def check_unit(prefix):
    if not shutil.which("systemd-analyze"):
        pytest.skip("the rest passed, but systemd-analyze is not installed")
    unit = prefix / "lib/systemd/system/tally@.service"
    assert not output("systemd-analyze", "verify", unit)
    output("systemd-analyze", "security", "--offline=true", "--threshold=20", unit)


@pytest.mark.costly
def test_make_install_from_a_clone(tmp_path):
    checkout, prefix, stage = Checkout(tmp_path), tmp_path / "prefix", tmp_path / "a stage"
    checkout.shell(f"make install PREFIX={prefix}; make install DESTDIR='{stage}'")
    assert files_under(stage / "usr/local") == files_under(prefix) > INSTALLED
    checkout.shell(f"make uninstall DESTDIR='{stage}'")
    assert not files_under(stage)

    shutil.rmtree(checkout.path)
    check_main_job(prefix / "bin/tally", tmp_path / "job")
    check_unit(prefix)


@pytest.mark.skipif(not shutil.which("dpkg-shlibdeps"), reason="dpkg-dev is not installed")
@pytest.mark.costly
def test_the_debian_package(tmp_path):
    checkout, root = Checkout(tmp_path), tmp_path / "root"
    depends = checkout.shell("make deb >&2; dpkg-deb --field build/tally_*.deb Depends")
    checkout.shell(f"dpkg-deb --extract build/tally_*.deb {root}")
    assert files_under(root / "usr") > INSTALLED | {"share/man/man1/tally.1.gz"}

    # Each library comes from a package that the .deb asks for.
    program = root / "usr/bin/tally"
    libraries = re.findall(r"NEEDED\s+(\S+)", output("objdump", "-p", program))
    provided = output("dpkg-query", "--listfiles", *re.findall(r"(?:^|, )([^\s,]+)", depends))
    assert any(name.startswith("librdkafka") for name in libraries)
    assert "/usr/share/zoneinfo/Asia/Shanghai\n" in provided
    assert [name for name in libraries if f"/{name}\n" not in provided] == []

    shutil.rmtree(checkout.path)
    check_main_job(program, tmp_path / "job")


def complete(*words):
    script = 'source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))'
    script += '; _tally "$1" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[*]}"'
    completion = ROOT / "deploy/package/completion.bash"
    return output("bash", "-c", script, completion, BINARY, *words).split()


def test_completion_offers_commands_options_and_formats():
    assert complete("re") == ["replay"]
    assert complete("serve", "shop.sql", "--exit") == ["--exit-at-end"]
    assert complete("top", "--format", "j") == ["json"]
    assert complete("run", "sh") == complete("nonsense", "--") == []


def test_the_manual_has_every_command_and_the_man_page_every_option(tally):
    page = output(ROOT / "deploy/package/manual", BINARY).replace("\\-", "-")
    sections = {section.split()[1]: section for section in page.split("\n.SS ")[1:]}
    commands = [word for word in complete("") if not word.startswith("-")]
    assert list(sections) == [f"{command}:" for command in commands]
    for command in commands:
        assert f"| `tally {command}" in (ROOT / "docs/commands.md").read_text()
        for option in re.findall(r"^  (-\S+(?: [A-Z]\S*)?)", tally(command, "--help").stdout, re.M):
            assert f"\n.TP\n.B {option}\n" in sections[f"{command}:"]
