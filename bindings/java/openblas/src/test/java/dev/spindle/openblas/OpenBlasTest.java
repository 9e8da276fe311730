package dev.spindle.openblas;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.spindle.DataType;
import dev.spindle.Graph;
import dev.spindle.Model;
import dev.spindle.NDArray;
import dev.spindle.Spindle;
import java.util.Map;
import org.junit.jupiter.api.Test;

class OpenBlasTest {
  @Test
  void theJarAloneBringsLapack() {
    assertTrue(Spindle.helpers().get("openblas").startsWith("OpenBLAS"), Spindle.helpers().toString());
    try (Graph graph = new Graph()) {
      graph.output(graph.svd(1, graph.input("a", DataType.FLOAT64, 2, 2)).get(0));
      try (Model model = graph.compile()) {
        NDArray a = NDArray.of(new double[] {0, 2, 3, 0}, 2, 2);
        assertArrayEquals(new double[] {3, 2}, model.run(a).get(0).toDoubleArray(), 1e-12);
        assertTrue(model.profile(Map.of("a", a), 1).steps().get(0).kernel().startsWith("openblas"));
      }
    }
  }
}
