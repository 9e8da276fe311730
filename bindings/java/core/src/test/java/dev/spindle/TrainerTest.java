package dev.spindle;

import static dev.spindle.Fixtures.assertFails;
import static dev.spindle.Fixtures.assertValues;
import static dev.spindle.Fixtures.counting;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class TrainerTest {
  private static final NDArray X = counting(20, 1).div(10);
  private static final Map<String, NDArray> LINE = Map.of("x", X, "target", X.mul(3).sub(1));

  private static Trainer lineFitter(TrainerOptions options) {
    try (Graph graph = new Graph()) {
      Variable x = graph.input("x", DataType.FLOAT32, -1, 1);
      Variable y = x.matmul(graph.variable("slope", NDArray.zeros(DataType.FLOAT32, 1, 1)))
          .add(graph.variable("offset", NDArray.zeros(DataType.FLOAT32, 1)));
      graph.output("y", y);
      graph.loss("loss", Loss.MEAN_SQUARED_ERROR, y, graph.input("target", DataType.FLOAT32, -1, 1));
      assertEquals(List.of("slope", "offset"), graph.variables());
      return new Trainer(graph, options);
    }
  }

  @Test
  void differentiatesAndChecks() {
    try (Graph graph = new Graph()) {
      Variable x = graph.input("x", DataType.FLOAT32, 3);
      graph.output("cube", x.pow(3));
      assertTrue(GradCheck.DEFAULT.run(graph, Map.of("x", counting(3))).passed());
      graph.output("slope", graph.gradients(graph.find("cube"), x).get(0));
      assertValues(graph.compile().run(counting(3)).get(1), 0, 3, 12);
      graph.output("held", graph.stopGradient(x));
      assertFalse(GradCheck.DEFAULT.run(graph, Map.of("x", counting(3).add(1))).passed());
      assertFails(SpindleException.Unsupported.class, "cholesky", () -> graph.gradients(graph.cholesky(x), x));
    }
  }

  @Test
  void fitsALine() {
    try (Trainer trainer = lineFitter(TrainerOptions.sgd(0.1, 0.5))) {
      assertEquals(0, trainer.fit(LINE, 60, 8), 1e-6);
      assertEquals(180, trainer.steps());
      try (Model model = trainer.model()) {
        assertEquals(29, model.run(NDArray.of(new float[] {10}, 1, 1)).get(0).getFloat(0, 0), 1e-2);
      }
    }
  }

  @Test
  void resumesToTheSameBits(@TempDir Path folder) {
    Path file = folder.resolve("checkpoint.sdfb");
    TrainerOptions options = TrainerOptions.adamW(1e-4, 0.1).frozen("off*").seed(3);
    try (Trainer whole = lineFitter(options); Trainer first = lineFitter(options)) {
      whole.fit(LINE, 3, 8);
      first.fit(LINE, 3, 8, true, progress -> progress.epoch() == 0);
      first.saveCheckpoint(file);
      try (Trainer second = Trainer.resume(file)) {
        assertEquals(4, second.steps());
        assertEquals(1e-4, second.learningRate());
        assertEquals(List.of("slope"), second.trainedVariables());
        second.fit(LINE, 3 - second.epochs(), 8);
        assertArrayEquals(whole.variable("slope").toFloatArray(), second.variable("slope").toFloatArray());
      }
    }
  }

  @Test
  void stopsWhenInterruptedAndRefusesMisuse() {
    Trainer trainer = lineFitter(TrainerOptions.DEFAULT);
    assertThrows(SpindleException.Cancelled.class, () -> trainer.fit(LINE, 5, 8, false, progress -> {
      Thread.currentThread().interrupt();
      return true;
    }));
    assertTrue(Thread.interrupted());
    assertEquals(1, trainer.steps());
    assertEquals(-0.1, trainer.gradient("offset").getDouble(0), 1e-6);
    assertFails(SpindleException.BadArgument.class, "'target' is missing", () -> trainer.step(Map.of("x", X)));
    assertFails(SpindleException.BadArgument.class, "learning rate", () -> trainer.setLearningRate(Double.NaN));
    assertFails(SpindleException.BadArgument.class, "no option", () -> lineFitter(TrainerOptions.DEFAULT.set("a", "")));
    trainer.close();
    assertThrows(IllegalStateException.class, trainer::steps);
  }
}
