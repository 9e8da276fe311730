package dev.spindle;

import static dev.spindle.Fixtures.assertFails;
import static dev.spindle.Fixtures.counting;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class QuantizerTest {
  private static final NDArray X = counting(4, 32).div(128);
  private static final List<Map<String, NDArray>> SAMPLES = List.of(Map.of("x", X), Map.of("x", X.add(0.25)));

  private final Graph graph = new Graph();

  @BeforeEach
  void build() {
    graph.output("y", graph.input("x", DataType.FLOAT32, -1, 32).matmul(graph.constant(counting(32, 16).div(512))));
  }

  @AfterEach
  void close() {
    graph.close();
  }

  @Test
  void lowersLayersWithinTheError() {
    List<Quantizer.Progress> reports = new ArrayList<>();
    try (Quantizer.Result result = Quantizer.DEFAULT.progress(reports::add).run(graph, SAMPLES);
        Model small = result.graph().compile();
        Model whole = graph.compile()) {
      assertEquals(List.of("int8"), result.layers().stream().map(Quantizer.Layer::precision).toList());
      assertTrue(result.error() > 0 && result.error() <= 0.01 && result.speedUp() > 0, result::toString);
      assertArrayEquals(whole.run(X).get(0).toFloatArray(), small.run(X).get(0).toFloatArray(), 0.1f);
    }
    Quantizer.Progress last = reports.get(reports.size() - 1);
    assertEquals(new Quantizer.Progress("choosing precisions", last.total(), last.total()), last);
  }

  @Test
  void readsAFolder(@TempDir Path folder) {
    X.save(folder.resolve("0.npy"));
    X.add(0.25).save(folder.resolve("1.npy"));
    try (Quantizer.Result result = Quantizer.DEFAULT.maxError(0).threads(1).run(graph, folder)) {
      assertEquals("f32", result.layers().get(0).precision());
    }
    assertThrows(SpindleException.class, () -> Quantizer.DEFAULT.run(graph, folder.resolve("missing")));
  }

  @Test
  void stopsWhenAsked() {
    Cancellation token = new Cancellation();
    assertFails(SpindleException.Cancelled.class, "cancelled",
        () -> Quantizer.DEFAULT.cancellation(token).progress(now -> token.cancel()).run(graph, SAMPLES));
    assertFails(SpindleException.Cancelled.class, "interrupted",
        () -> Quantizer.DEFAULT.progress(now -> Thread.currentThread().interrupt()).run(graph, SAMPLES));
    assertTrue(Thread.interrupted());
    IllegalStateException failure = new IllegalStateException();
    assertSame(failure, assertThrows(IllegalStateException.class, () -> Quantizer.DEFAULT.progress(now -> {
      throw failure;
    }).run(graph, SAMPLES)));
  }

  @Test
  void refusesBadSamples() {
    assertFails(SpindleException.BadArgument.class, "two samples", () -> Quantizer.DEFAULT.run(graph, List.of()));
    assertFails(SpindleException.class, "sample 2",
        () -> Quantizer.DEFAULT.run(graph, List.of(Map.of("x", X), Map.of("x", counting(3)))));
  }

  @Test
  void aModelTellsItsPrecision() {
    try (Model plain = graph.compile(); Model asked = graph.compile(ModelOptions.DEFAULT.precision("bf16"))) {
      assertEquals("f32", plain.precision());
      NDArray x = X.div(3);
      boolean isExact = Math.abs(plain.run(x).get(0).getFloat(3, 15) - asked.run(x).get(0).getFloat(3, 15)) < 1e-6;
      assertEquals(isExact ? "f32" : "bf16", asked.precision());
    }
  }
}
