"""Flink SQL on a local mini-cluster, reading a pipeline's JSON topics to their end.

FlinkPeer.java has its tuning. It also gets every fair advantage: it decodes only the columns that
views read, writes no checkpoints, keeps no primary keys, leaves its answers in memory, and is timed
without its start-up.
"""

import hashlib
import re
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from bench.data import cached
from bench.measure import Cost, measure_output
from bench.peer import Answers, Outcome, narrowed
from harness.binary import environment
from harness.oracle import values, without_sketches
from harness.pipeline import Pipeline, Table, View
from harness.rows import assert_same_rows, parse_json

_POM = Path(__file__).with_name("flink-pom.xml")
_SOURCE = Path(__file__).with_name("FlinkPeer.java")
_JVM = ["-Xmx6g", "-XX:+UseParallelGC"]


def _fetch(folder: Path) -> None:
    goal = "org.apache.maven.plugins:maven-dependency-plugin:3.11.0:copy-dependencies"
    options = ["--quiet", "--batch-mode", "--strict-checksums", "-DincludeScope=runtime"]
    command = ["mvn", *options, f"--file={_POM}", f"-DoutputDirectory={folder}", goal]
    subprocess.run(command, stdout=sys.stderr, check=True)


def _class_path() -> str:
    def name(prefix: str, *sources: Path) -> str:
        digest = hashlib.sha256(b"".join(source.read_bytes() for source in sources))
        return f"{prefix}-{digest.hexdigest()[:12]}"

    def compile_peer(folder: Path) -> None:
        subprocess.run(["javac", "-cp", jars / "*", "-d", folder, _SOURCE], check=True)
        services = folder / "META-INF/services"
        services.mkdir(parents=True, exist_ok=True)
        (services / "org.apache.flink.table.factories.Factory").write_text(_SOURCE.stem)

    jars = cached(name("flink", _POM), _fetch)
    return f"{cached(name('flink-peer', _POM, _SOURCE), compile_peer)}:{jars}/*"


def flink_version() -> str:
    return str(re.findall(r"<flink.version>(.*?)<", _POM.read_text())[0])


def _create_table(table: Table, brokers: str) -> str:
    types = {"TEXT": "STRING", "TIMESTAMP": "TIMESTAMP(3)"}
    read = {name: table.columns[name] for name in table.order}
    columns = [f"`{name}` {types.get(type_, type_)}" for name, type_ in read.items()]
    if (time := table.options.get("time")) in read:
        columns.append(f"WATERMARK FOR {time} AS {time} - INTERVAL '1' SECOND")
    return f"""CREATE TABLE {table.name} ({", ".join(columns)}) WITH (
        'connector' = 'kafka', 'topic' = '{table.options.get("topic", table.name)}',
        'properties.bootstrap.servers' = '{brokers}', 'properties.max.poll.records' = '10000',
        'scan.startup.mode' = 'earliest-offset', 'scan.bounded.mode' = 'latest-offset',
        'format' = 'json', 'json.timestamp-format.standard' = 'ISO-8601')"""


def _create_view(view: View) -> str:
    """Over a stream, Flink has no sketch of distinct values, and sorts only with a LIMIT."""
    query = without_sketches(view.query).replace("* 1.0 /", "* 1e0 /")
    if "LIMIT" not in query:
        query = re.sub(r"\sORDER BY [\w, ]+$", "", query)
    return f"CREATE VIEW {view.name} AS {query}"


def flink_script(pipeline: Pipeline, own_views: Mapping[str, View], brokers: str) -> str:
    """`own_views` stand in for the pipeline's where Flink has a better way, or only another."""
    statements = [
        *(_create_table(narrowed(pipeline, table), brokers) for table in pipeline.tables.values()),
        *(_create_view(own_views.get(name, view)) for name, view in pipeline.views.items()),
        *(f"SELECT * FROM {view.name}" for view in pipeline.boards),
    ]
    return "".join(f"{statement};\n" for statement in statements)


def run_flink(scripts: Sequence[str], scratch: Path) -> tuple[list[Outcome], Cost]:
    """Each job's outcome, and the cost of the one process that ran them all."""
    paths = [scratch / f"flink-{number}.sql" for number in range(len(scripts))]
    for path, script in zip(paths, scripts, strict=True):
        path.write_text(script)
    java = ["java", *_JVM, f"-Djava.io.tmpdir={scratch}", "-cp", _class_path(), _SOURCE.stem]
    whole, output = measure_output([*java, *paths], environment())
    outcomes = []
    for job in map(parse_json, output.splitlines()):
        answers = {
            view: [{str(column): value for column, value in enumerate(row)} for row in rows]
            for view, rows in job["answers"].items()
        }
        cost = Cost(float(job["wall"]), float(job["cpu"]), whole.peak_bytes)
        outcomes.append(Outcome(cost, answers))
    return outcomes, whole


def check_flink(answers: Answers, exact: Answers) -> None:
    for view, rows in exact.items():
        assert_same_rows(f"Flink's {view}", values(answers[view]), values(rows), ordered=False)
