package dev.spindle;

import static dev.spindle.Fixtures.assertFails;
import static dev.spindle.Fixtures.assertValues;
import static dev.spindle.Fixtures.counting;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class GraphTest {
  @Test
  void buildsSavesAndExtends(@TempDir Path folder) {
    Path file = folder.resolve("built.sdfb");
    NDArray weights = counting(2, 2);
    try (Graph graph = new Graph()) {
      Variable product = graph.input("x", DataType.FLOAT32, -1, 2).matmul(graph.constant(weights)).named("product");
      weights.assign(0);
      graph.output("right", graph.split(2, product.sub(1), 2, 1).get(1));
      graph.save(file);
    }
    try (Model model = Model.load(file, ModelOptions.DEFAULT.outputs("product", "right"))) {
      Map<String, NDArray> results = model.run(Map.of("x", counting(1, 2)));
      assertValues(results.get("product"), 2, 3);
      assertValues(results.get("right"), 2);
    }
    try (Graph graph = Graph.load(file)) {
      graph.output("total", graph.find("product").cast(DataType.INT64).add(1).sum());
      assertEquals(7, graph.compile().run(counting(1, 2)).get(1).getLong());
    }
  }

  @Test
  void loopsOverValuesOfTheGraphAroundIt() {
    try (Graph graph = new Graph()) {
      Variable x = graph.input("x", DataType.FLOAT32, 2);
      Variable turns = graph.input(ValueInfo.of("turns", DataType.INT64), NDArray.scalar(DataType.INT64, 2));
      Graph body = graph.subgraph();
      body.parameter();
      body.output(body.parameter());
      body.output(x.mul(body.parameter()));
      graph.output("y", graph.control(Op.named("loop"), Args.NONE, 1, List.of(body), turns, null, x).get(0));
      assertThrows(SpindleException.BadArgument.class, body::compile);
      assertValues(graph.compile().run(Map.of("x", NDArray.of(new float[] {2, 3}))).get("y"), 8, 27);
    }
  }

  @Test
  void passesSequencesAndOptionals() {
    try (Graph graph = new Graph()) {
      graph.output("y", graph.input(new ValueInfo("x", DataType.STRING, null, true, true, false), null));
      Model model = graph.compile();
      assertEquals("x: optional sequence of STRING[...]", model.inputs().get(0).toString());
      assertEquals(DataType.NONE, model.run(NDArray.none()).get(0).dataType());
      NDArray texts = NDArray.sequence(DataType.STRING, List.of(NDArray.of(new String[] {"é"})));
      assertEquals("é", model.run(texts).get(0).items().get(0).getString());
    }
  }

  @Test
  void tellsWhenAScaleComesFromTheWholeBatch() {
    for (long[] axes : new long[][] {{}, {1}}) {
      try (Graph graph = new Graph()) {
        Variable x = graph.input("x", DataType.FLOAT32, -1, -1);
        graph.output(graph.quantizeLinear(x, x.max(axes)));
        assertEquals(axes.length == 0, graph.compile().mixesRows());
      }
    }
  }

  @Test
  void refusesMisuse() {
    Graph graph = new Graph();
    Variable x = graph.input("x", DataType.FLOAT32, 2, 3);
    assertFails(SpindleException.BadArgument.class, "'x'", () -> graph.input("x", DataType.FLOAT32));
    assertFails(SpindleException.BadArgument.class, "another graph", () -> new Graph().neg(x));
    assertFails(SpindleException.BadArgument.class, "no outputs", graph::compile);
    graph.output(x.matmul(x).named("square"));
    assertFails(SpindleException.BadShape.class, "inner sizes differ", graph::compile);
    graph.close();
    graph.close();
    assertThrows(IllegalStateException.class, x::neg);
  }
}
