package dev.spindle.spark;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.spindle.DataType;
import dev.spindle.Graph;
import dev.spindle.NDArray;
import dev.spindle.ValueInfo;
import dev.spindle.Variable;
import java.io.IOException;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.UUID;
import java.util.function.Function;
import org.apache.spark.SparkException;
import org.apache.spark.ml.Pipeline;
import org.apache.spark.ml.PipelineModel;
import org.apache.spark.ml.PipelineStage;
import org.apache.spark.ml.feature.VectorAssembler;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;
import org.junit.jupiter.api.io.TempDir;

/** In one process. {@link ClusterTest} uses several. */
class SpindleTransformerTest {
  @TempDir static Path folder;
  private static SparkSession spark;

  @BeforeAll
  static void start() {
    spark = SparkSession.builder().master("local[2]").config("spark.ui.enabled", false)
        .config("spark.sql.warehouse.dir", folder.toString()).getOrCreate();
  }

  @AfterAll
  static void stop() {
    spark.stop();
  }

  /** Saves a model with one input, whose outputs are y0, y1 and so on. */
  static SpindleTransformer transformer(Path folder, ValueInfo input, Function<Variable, List<Variable>> formula) {
    Path file = folder.resolve(UUID.randomUUID() + " m.sdfb");
    try (Graph graph = new Graph()) {
      List<Variable> outputs = formula.apply(graph.input(input, null));
      outputs.forEach(output -> graph.output("y" + outputs.indexOf(output), output));
      graph.save(file);
    }
    return new SpindleTransformer().setModelPath(file.toString()).setInputCols("x").setOutputCols("y");
  }

  private static List<String> column(Dataset<Row> rows, String name) {
    return rows.selectExpr("string(" + name + ")").collectAsList().stream().map(row -> row.getString(0)).toList();
  }

  private static void assertFails(Class<? extends Throwable> type, String text, Executable action) {
    String message = assertThrows(type, action).getMessage();
    assertTrue(message.contains(text), message);
  }

  @Test
  void runsAnOnnxModelOnFlatArrays() {
    Path digits = Path.of(System.getProperty("spindle.root"), "examples/digits");
    String pixels =
        Arrays.toString(NDArray.load(digits.resolve("sample.npy")).toFloatArray()).replaceAll("[\\[\\]]", "");
    Dataset<Row> scored = new SpindleTransformer().setModelPath(digits.resolve("digits.onnx").toString())
        .setInputCols("x").setOutputCols("p").transform(spark.range(3).selectExpr("array(" + pixels + ") x"));
    assertEquals(List.of("2", "2", "2"), column(scored, "array_position(p, array_max(p)) - 1"));
  }

  @Test
  void rowsOfSeveralShapesKeepTheirOrder() {
    SpindleTransformer sums = transformer(folder, ValueInfo.of("in", DataType.INT64, -1, -1),
        x -> List.of(x.graph().expandDims(x, 2), x.sum(1))).setOutputCols("total", "nested").setOutputNames("y1", "y0");
    Dataset<Row> rows =
        sums.setBatchSize(3).transform(spark.range(0, 5, 1, 1).selectExpr("sequence(id, id + id % 2) x"));
    assertEquals(List.of("0", "3", "2", "7", "4"), column(rows, "total"));
    assertEquals("[[1], [2]]", column(rows, "nested").get(1));
  }

  @Test
  void aSavedPipelineFeedsVectorsToAFixedBatch() throws IOException {
    Dataset<Row> rows = spark.range(0, 5, 1, 1).selectExpr("id", "10 ten");
    PipelineStage[] stages = {new VectorAssembler().setInputCols(new String[] {"id", "ten"}).setOutputCol("x"),
      transformer(folder, ValueInfo.of("in", DataType.FLOAT32, 4, 2), x -> List.of(x.sum(1)))
      .setModelOptions("optimize=false")};
    String saved = folder.resolve("pipeline").toString();
    new Pipeline().setStages(stages).fit(rows).save(saved);
    assertEquals(List.of("10.0", "11.0", "12.0", "13.0", "14.0"),
        column(PipelineModel.load(saved).transform(rows), "y"));
  }

  @Test
  void aBadRowIsNamed() {
    SpindleTransformer lookUp = transformer(folder, ValueInfo.of("in", DataType.INT64, -1),
        x -> List.of(x.graph().gather(x.graph().constant(NDArray.of(new float[4])), x))).setIdCol("id");
    for (List<String> bad
        : List.of(List.of("9", "out of range"), List.of("null", "it is null"), List.of("0.5", "0.5 is no"))) {
      Dataset<Row> rows =
          lookUp.transform(spark.range(0, 200, 1, 2).selectExpr("id", "if(id = 141, " + bad.get(0) + ", 1) x"));
      assertFails(SparkException.class, "row 41 of partition 1 (id = 141)", rows::collectAsList);
      assertFails(SparkException.class, bad.get(1), rows::collectAsList);
    }
  }

  @Test
  void wrongSettingsFailOnTheDriver() {
    SpindleTransformer negate = transformer(folder, ValueInfo.of("in", DataType.FLOAT32, -1), x -> List.of(x.neg()));
    Class<IllegalArgumentException> refused = IllegalArgumentException.class;
    assertFails(refused, "column 'x' is string", () -> negate.transform(spark.sql("select 'a' x")));
    assertFails(refused, "'y' exists", () -> negate.transform(spark.sql("select 1 x, 2 y")));
    assertFails(refused, "'z' is none of", () -> negate.setOutputNames("z").transform(spark.sql("select 1 x")));
    assertFails(refused, "modelPath is not set", () -> new SpindleTransformer().transform(spark.range(1)));
  }

  @Test
  void theManualsListingRuns() {
    try (Graph graph = new Graph()) {
      graph.output("y", graph.input("x", DataType.FLOAT32, -1, 2).mul(2));
      graph.save(Path.of("model.onnx"));
    }
    Dataset<Row> rows = spark.range(1).selectExpr("id", "array(float(1), float(2)) as features");
    Dataset<Row> scored = new SpindleTransformer()
        .setModelPath("model.onnx")
        .setInputCols("features").setOutputCols("scores").setIdCol("id")
        .transform(rows);
    assertEquals(List.of("[2.0, 4.0]"), column(scored, "scores"));
  }
}
