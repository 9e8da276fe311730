package dev.spindle;

import static dev.spindle.Fixtures.assertValues;
import static dev.spindle.Fixtures.counting;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;

/** The manual's listings. Files are told apart by content, so Spindle's own format stands in for the others. */
class ManualTest {
  /** The model gives the first 1,000 values of its input, doubled. */
  private static void saveModel(String file, String input, String output) {
    try (Graph graph = new Graph()) {
      Variable flat = graph.input(input, DataType.FLOAT32, 1, 3, 224, 224).reshape(1, -1);
      graph.output(output, graph.node(Op.named("slice"), Args.NONE.ints(0, 0, 1, 1000), 1, flat).get(0).mul(2));
      graph.save(Path.of(file));
    }
  }

  @Test
  void runningModels() {
    saveModel("model.onnx", "x", "y");
    float[] floats = counting(3 * 224 * 224).toFloatArray();
    try (Model model = Model.load(Path.of("model.onnx"))) {
      Map<String, NDArray> out = model.run(Map.of("x", NDArray.of(floats, 1, 3, 224, 224)));
      float[] y = out.get("y").toFloatArray();
      assertEquals(1998, y[999]);
    }

    ByteBuffer scores = ByteBuffer.allocateDirect(4000).order(ByteOrder.nativeOrder()).putFloat(0, 5);
    try (Model model = Model.load(Path.of("model.onnx"))) {
      ByteBuffer pixels = ByteBuffer.allocateDirect(4 * 3 * 224 * 224).order(ByteOrder.nativeOrder());
      NDArray x = NDArray.wrap(pixels, DataType.FLOAT32, 1, 3, 224, 224);
      RunOptions into = RunOptions.DEFAULT.output("y", NDArray.wrap(scores, DataType.FLOAT32, 1, 1000));
      model.run(Map.of("x", x), into);
    }
    assertEquals(0, scores.getFloat(0));

    saveModel("model.fb", "in", "out");
    NDArray x = counting(1, 3, 224, 224);
    try (Model model = Model.load(Path.of("model.fb"))) {
      NDArray out = model.run(Map.of("in", x)).get("out");
      assertEquals(6, out.getFloat(0, 3));
    }
  }

  @Test
  void arrays() {
    NDArray x = NDArray.of(new float[] {1, 2, 3, 4, 5, 6}, 2, 3);
    NDArray f = x.dup('f');
    x.select(1, 0).assign(0);
    NDArray row = x.tensorAlongDimension(0, 1);
    NDArray y = x.matmul(f.transpose()).add(1).softmax(-1);

    NDArray sums = Ops.reduceSum(x, new long[] {1}, true);
    List<NDArray> parts = Op.named("split").run(Args.NONE.ints(3, 1), x);
    assertValues(row, 0, 2, 3);
    assertEquals(1, y.getFloat(1, 1), 1e-6);
    assertValues(sums, 5, 11);
    assertValues(parts.get(2), 3, 6);
  }

  @Test
  void graphs() {
    NDArray weights = NDArray.zeros(DataType.FLOAT32, 3, 2);
    try (Graph graph = new Graph()) {
      Variable x = graph.input("x", DataType.FLOAT32, -1, 3);
      Variable hidden = graph.geluErf(x.matmul(graph.constant(weights)));
      graph.output("y", hidden.softmax(-1));
      graph.save(Path.of("model.sdfb"));
      Model model = graph.compile();
      assertValues(model.run(counting(1, 3)).get(0), 0.5f, 0.5f);
    }
  }

  @Test
  void trainingAndQuantizing() throws IOException {
    try (Graph graph = new Graph()) {
      Variable image = graph.input("image", DataType.FLOAT32, -1, 3);
      Variable features = image.matmul(graph.variable("backbone.w", counting(3, 3)));
      graph.output("scores", features.matmul(graph.variable("head", counting(3, 2))));
      graph.save(Path.of("classifier.onnx"));
    }
    NDArray images = counting(2, 3);
    NDArray labels = NDArray.of(new long[] {0, 1});
    try (Graph graph = Graph.load(Path.of("classifier.onnx"))) {
      graph.loss("loss", Loss.CROSS_ENTROPY, graph.find("scores"), graph.input("labels", DataType.INT64, -1));
      try (Trainer trainer = new Trainer(graph, TrainerOptions.adamW(1e-4, 0.01).frozen("backbone.*"))) {
        trainer.fit(Map.of("image", images, "labels", labels), 10, 32);
        trainer.save(Path.of("trained.sdfb"));
      }
    }

    images.save(Files.createDirectories(Path.of("samples")).resolve("0.npy"));
    images.save(Path.of("samples/1.npy"));
    try (Graph graph = Graph.load(Path.of("trained.sdfb"))) {
      try (Quantizer.Result result = Quantizer.DEFAULT.maxError(0.01).run(graph, Path.of("samples"))) {
        result.graph().save(Path.of("small.sdfb"));
      }
    }
    try (Model small = Model.load(Path.of("small.sdfb"))) {
      assertArrayEquals(new long[] {2, 2}, small.run(images).get(0).shape());
    }
  }
}
