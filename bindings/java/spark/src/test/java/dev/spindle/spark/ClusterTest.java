package dev.spindle.spark;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.spindle.DataType;
import dev.spindle.ValueInfo;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import org.apache.spark.TaskContext;
import org.apache.spark.api.java.function.MapFunction;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Encoders;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

@Tag("cluster")
class ClusterTest {
  private static final int ROWS = 8000;
  private static final long FATAL_ROW = 5500;

  /** Adds where each row was computed, and stalls the first try at one row so that its executor can be killed. */
  private static MapFunction<Row, String> report(String stalled) {
    return row -> {
      long pid = ProcessHandle.current().pid();
      if (row.getLong(0) == FATAL_ROW && TaskContext.get().attemptNumber() == 0) {
        Files.move(Files.writeString(Path.of(stalled + ".part"), Long.toString(pid)), Path.of(stalled));
        Thread.sleep(Duration.ofMinutes(5).toMillis());
      }
      boolean twoThreads = ExecutorModels.kept().get(0).options().toString().contains("threads=[2]");
      return row.getLong(0) + " " + row.getFloat(1) + " " + ExecutorModels.loads() + " " + twoThreads + " " + pid;
    };
  }

  @Test
  void everyRowComesOutOnceWhenAnExecutorIsKilled(@TempDir Path home) throws Exception {
    Path stalled = home.resolve("stalled");
    try (Cluster cluster = new Cluster(home); SparkSession spark = cluster.start()) {
      Path original = Files.createDirectory(home.resolve("driver"));
      Dataset<Row> scored = SpindleTransformerTest
          .transformer(original, ValueInfo.of("in", DataType.FLOAT32, -1), x -> List.of(x.mul(2).add(1)))
          .transform(spark.range(0, ROWS, 1, 8).toDF("x"));
      // Executors can only get the model through Spark.
      Files.delete(original.toFile().listFiles()[0].toPath());
      Future<List<String>> job =
          CompletableFuture.supplyAsync(scored.map(report(stalled.toString()), Encoders.STRING())::collectAsList);
      cluster.await("the stalled task", () -> Files.exists(stalled) || job.isDone());
      long victim = Long.parseLong(Files.exists(stalled) ? Files.readString(stalled) : job.get().toString());
      assertTrue(cluster.executor(victim).destroyForcibly());

      List<String> lines = job.get(5, TimeUnit.MINUTES);
      assertEquals(ROWS, lines.size());
      for (int i = 0; i < ROWS; i++) {
        assertTrue(lines.get(i).startsWith(i + " " + (2f * i + 1) + " 1 true "), lines.get(i));
      }
      assertFalse(lines.get((int) FATAL_ROW).endsWith(" " + victim));
      assertTrue(lines.stream().map(line -> line.split(" ")[4]).distinct().count() >= 2);
    }
  }
}
