"""Just enough reading of a pipeline file to hand it to another database."""

import re
from dataclasses import dataclass, field
from pathlib import Path

_QUOTED = r"""'(?:[^']|'')*'|"[^"]*\""""
_OPTIONS = rf"WITH\s*\((?P<options>(?:{_QUOTED}|[^()'\"])*)\)"
_NAME = r'(?P<name>\w+|"[^"]+")'
_FLAGS = re.IGNORECASE | re.DOTALL


@dataclass
class Table:
    name: str
    options: dict[str, str]
    columns: dict[str, str] = field(default_factory=dict)  # the types of those that a file holds
    generated: dict[str, str] = field(default_factory=dict)  # expressions
    order: list[str] = field(default_factory=list)  # the names of both kinds
    key: list[str] = field(default_factory=list)

    @property
    def masked(self) -> list[str]:
        return _names(self.options.get("mask", ""))


@dataclass
class View:
    name: str
    options: dict[str, str]
    query: str
    aliases: str = ""  # "(a, b)" after the name

    @property
    def is_board(self) -> bool:
        return self.options.get("publish") != "false" and "profile" not in self.options

    @property
    def ordered(self) -> bool:
        return bool(re.search(r"\bORDER\s+BY\b", _outline(self.query), _FLAGS))

    @property
    def sketches(self) -> list[str]:
        return re.findall(r"\bapprox_\w+\(\s*\)\s+AS\s+(\w+)", _outline(self.query), _FLAGS)


class Pipeline:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.tables: dict[str, Table] = {}
        self.views: dict[str, View] = {}
        self.settings: list[str] = []
        sql = path.read_text(encoding="utf-8")
        bare = re.sub(rf"({_QUOTED})|--[^\n]*|/\*.*?\*/", lambda m: m[1] or " ", sql, flags=_FLAGS)
        for statement in _split(bare, ";"):
            self._add(statement)

    def _add(self, statement: str) -> None:
        table = rf"CREATE\s+TABLE\s+{_NAME}\s*\((?P<body>.*?)\)\s*(?:{_OPTIONS})?"
        view = (
            rf"CREATE\s+(?:MATERIALIZED\s+)?VIEW\s+{_NAME}\s*(?P<aliases>\([^)]*\))?\s*"
            rf"(?:{_OPTIONS})?\s*AS\b(?P<query>.*)"
        )
        if match := re.fullmatch(table, statement, _FLAGS):
            name = match["name"].strip('"')
            self.tables[name] = Table(name, _options(match["options"]))
            for definition in _split(match["body"], ","):
                _add_column(self.tables[name], definition)
        elif match := re.fullmatch(view, statement, _FLAGS):
            name = match["name"].strip('"')
            options = _options(match["options"])
            self.views[name] = View(name, options, match["query"].strip(), match["aliases"] or "")
        else:
            self.settings.append(statement)

    @property
    def boards(self) -> list[View]:
        return [view for view in self.views.values() if view.is_board]

    def files(self, directory: Path | None = None) -> dict[str, Path]:
        """The files that the tables name, or those of the same names in `directory`."""
        named = {
            table.name: self.path.parent / table.options["file"]
            for table in self.tables.values()
            if "file" in table.options
        }
        return {name: directory / file.name if directory else file for name, file in named.items()}


def operands(files: dict[str, Path]) -> list[str]:
    return [f"{table}={path}" for table, path in files.items()]


def _outline(sql: str) -> str:
    """The same text with everything inside quotes and parentheses blanked."""
    depth = 0
    outline = []
    for character in re.sub(_QUOTED, lambda match: " " * len(match[0]), sql):
        depth -= character == ")"
        outline.append(" " if depth else character)
        depth += character == "("
    return "".join(outline)


def _split(sql: str, separator: str) -> list[str]:
    spans = (match.span() for match in re.finditer(f"[^{separator}]+", _outline(sql)))
    return [part for start, end in spans if (part := sql[start:end].strip())]


def _names(text: str) -> list[str]:
    return [name.strip('"') for name in _split(text, ",")]


def _options(text: str | None) -> dict[str, str]:
    options = {}
    for option in _split(text or "", ","):
        name, _, value = (part.strip() for part in option.partition("="))
        value = re.sub(r"^E?'(.*)'$", r"\1", value, flags=re.DOTALL)
        options[name.strip('"').lower()] = value.replace("''", "'").replace(r"\t", "\t")
    return options


def _add_column(table: Table, definition: str) -> None:
    if key := re.fullmatch(r"PRIMARY\s+KEY\s*\((.*)\)", definition, _FLAGS):
        table.key = _names(key[1])
        return
    match = re.fullmatch(rf"{_NAME}\s+(?P<rest>.*)", definition, _FLAGS)
    assert match, f"cannot read the column definition {definition!r}"
    name = match["name"].strip('"')
    table.order.append(name)
    rest, is_key = re.subn(r"\s+PRIMARY\s+KEY", "", match["rest"], flags=_FLAGS)
    rest = re.sub(r"\s+NOT\s+NULL\s*$", "", rest, flags=_FLAGS)
    if is_key:
        table.key = [name]
    if made := re.fullmatch(r"(.*?)\s+GENERATED\s+ALWAYS\s+AS\s*(\(.*\))\s*STORED", rest, _FLAGS):
        table.generated[name] = f"CAST({made[2]} AS {made[1]})"
    else:
        table.columns[name] = rest
