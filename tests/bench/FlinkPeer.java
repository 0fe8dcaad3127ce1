/* Runs Flink SQL jobs on a local mini-cluster, one after another, and keeps their results.
 *
 *   java FlinkPeer JOB.sql ...
 *
 * A job's `SELECT * FROM view` statements run together, so that they share their sources. For each
 * job, one line of JSON gives their rows, and the time from when its tasks are ready to when its last
 * row is in. This class is also the connector "kept", which holds those rows. */

import com.fasterxml.jackson.databind.ObjectMapper;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.flink.api.connector.sink2.Sink;
import org.apache.flink.api.connector.sink2.SinkWriter;
import org.apache.flink.configuration.ConfigOption;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.table.api.StatementSet;
import org.apache.flink.table.api.TableDescriptor;
import org.apache.flink.table.api.TableEnvironment;
import org.apache.flink.table.connector.ChangelogMode;
import org.apache.flink.table.connector.sink.DynamicTableSink;
import org.apache.flink.table.connector.sink.SinkV2Provider;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.data.util.RowDataUtil;
import org.apache.flink.table.factories.DynamicTableSinkFactory;
import org.apache.flink.table.types.DataType;
import org.apache.flink.types.Row;

public class FlinkPeer implements DynamicTableSinkFactory {
    static final Map<String, String> TUNING = Map.of(
        "parallelism.default", "" + Runtime.getRuntime().availableProcessors(),
        "pipeline.object-reuse", "true",
        "state.backend.type", "hashmap",
        "table.exec.mini-batch.enabled", "true",
        "table.exec.mini-batch.allow-latency", "1 s",
        "table.exec.mini-batch.size", "50000",
        "table.optimizer.agg-phase-strategy", "TWO_PHASE",
        "table.optimizer.reuse-optimize-block-with-digest-enabled", "true",
        "rest.bind-address", "127.0.0.1",
        "jobmanager.bind-host", "127.0.0.1");

    record Moment(double wall, double cpu) {
        static Moment now() {
            long cpuNanos = ProcessHandle.current().info().totalCpuDuration().get().toNanos();
            return new Moment(Instant.now().toEpochMilli() / 1e3, cpuNanos / 1e9);
        }
    }

    /* How many times each table holds each row. */
    static final Map<String, Map<List<Object>, Integer>> tables = new ConcurrentHashMap<>();
    static volatile Moment ready, done;

    public static void main(String[] paths) throws Exception {
        for (String path : paths) {
            tables.clear();
            run(Files.readString(Path.of(path)));
            Map<String, List<List<Object>>> answers = new HashMap<>();
            tables.forEach((name, counts) -> {
                List<List<Object>> rows = new ArrayList<>();
                counts.forEach((row, count) -> rows.addAll(Collections.nCopies(count, row)));
                answers.put(name, rows);
            });
            System.out.println(new ObjectMapper().writeValueAsString(Map.of(
                "wall", done.wall - ready.wall, "cpu", done.cpu - ready.cpu, "answers", answers)));
        }
        System.exit(0);
    }

    static void run(String script) throws Exception {
        TableEnvironment flink = TableEnvironment.create(Configuration.fromMap(TUNING));
        StatementSet inserts = flink.createStatementSet();
        for (String statement : script.split(";\n")) {
            if (statement.startsWith("SELECT * FROM ")) {
                String view = statement.substring("SELECT * FROM ".length());
                inserts.add(flink.from(view).insertInto(
                    TableDescriptor.forConnector("kept").option("view", view).build()));
            } else {
                flink.executeSql(statement);
            }
        }
        inserts.execute().await();
    }

    record Writer(Map<List<Object>, Integer> counts, DynamicTableSink.DataStructureConverter rows)
        implements SinkWriter<RowData> {
        public void write(RowData change, SinkWriter.Context context) {
            Row row = (Row) rows.toExternal(change);
            List<Object> values = new ArrayList<>();
            for (int i = 0; i < row.getArity(); i++)
                values.add(row.getField(i));
            int weight = RowDataUtil.isAccumulateMsg(change) ? 1 : -1;
            counts.merge(values, weight, (a, b) -> a + b == 0 ? null : a + b);
        }

        public void flush(boolean endOfInput) { done = Moment.now(); }

        public void close() {}
    }

    record Kept(String name, DataType type) implements DynamicTableSink {
        public SinkRuntimeProvider getSinkRuntimeProvider(DynamicTableSink.Context context) {
            DataStructureConverter rows = context.createDataStructureConverter(type);
            String table = name;
            Sink<RowData> sink = task -> {
                ready = Moment.now();
                return new Writer(tables.computeIfAbsent(table, t -> new ConcurrentHashMap<>()), rows);
            };
            return SinkV2Provider.of(sink);
        }

        public ChangelogMode getChangelogMode(ChangelogMode requested) { return requested; }

        public DynamicTableSink copy() { return this; }

        public String asSummaryString() { return name; }
    }

    public DynamicTableSink createDynamicTableSink(Context table) {
        String view = table.getCatalogTable().getOptions().get("view");
        return new Kept(view, table.getPhysicalRowDataType());
    }

    public String factoryIdentifier() { return "kept"; }

    public Set<ConfigOption<?>> requiredOptions() { return Set.of(); }

    public Set<ConfigOption<?>> optionalOptions() { return Set.of(); }
}
