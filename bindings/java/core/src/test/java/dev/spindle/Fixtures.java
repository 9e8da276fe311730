package dev.spindle;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.ByteArrayOutputStream;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.util.Arrays;
import org.junit.jupiter.api.function.Executable;

final class Fixtures {
  static final Path DIGITS = Path.of(System.getProperty("spindle.root"), "examples/digits/digits.onnx");
  static final Path SAMPLE = DIGITS.resolveSibling("sample.npy");

  private Fixtures() {}

  static NDArray counting(long... shape) {
    float[] values = new float[(int) Arrays.stream(shape).reduce(1, Math::multiplyExact)];
    for (int i = 0; i < values.length; i++) {
      values[i] = i;
    }
    return NDArray.of(values, shape);
  }

  /** y = 2 x + 1, on f32[?,2]. */
  static Model affine() {
    try (Graph graph = new Graph()) {
      graph.output("y", graph.input("x", DataType.FLOAT32, -1, 2).mul(2).add(1));
      return graph.compile();
    }
  }

  /** Multiplies x, f32[?,256], by a matrix with rows that sum to 1, many times over. It holds 256 KiB per layer. */
  static Model deep(int layers) {
    try (Graph graph = new Graph()) {
      Variable x = graph.input("x", DataType.FLOAT32, -1, 256);
      for (int i = 0; i < layers; i++) {
        x = x.matmul(graph.constant(NDArray.zeros(DataType.FLOAT32, 256, 256).assign(1.0 / 256)));
      }
      graph.output("y", x);
      return graph.compile();
    }
  }

  static void assertValues(NDArray array, float... expected) {
    assertArrayEquals(expected, array.toFloatArray());
  }

  static void assertFails(Class<? extends Throwable> type, String text, Executable action) {
    String message = assertThrows(type, action).getMessage();
    assertTrue(message.contains(text), message);
  }

  /** An ONNX model whose output "w" is four floats in another file. */
  static byte[] externalDataModel(String location, long offset) {
    byte[] tensor = fields(1, 4L, 2, 1L, 8, "w", 13, fields(1, "location", 2, location),
        13, fields(1, "offset", 2, Long.toString(offset)), 13, fields(1, "length", 2, "16"), 14, 1L);
    byte[] graph = fields(1, fields(1, "w", 2, "y", 4, "Neg"), 5, tensor, 12, fields(1, "y"));
    return fields(1, 8L, 7, graph, 8, fields(2, 17L));
  }

  /** Protobuf's encoding of pairs of a field's number and its value. */
  private static byte[] fields(Object... pairs) {
    ByteArrayOutputStream out = new ByteArrayOutputStream();
    for (int i = 0; i < pairs.length; i += 2) {
      Object value = pairs[i + 1] instanceof String text ? text.getBytes(StandardCharsets.UTF_8) : pairs[i + 1];
      out.write((Integer) pairs[i] << 3 | (value instanceof Long ? 0 : 2));
      long number = value instanceof byte[] bytes ? bytes.length : (Long) value;
      for (; number > 127; number >>= 7) {
        out.write((int) number | 128);
      }
      out.write((int) number);
      out.writeBytes(value instanceof byte[] bytes ? bytes : new byte[0]);
    }
    return out.toByteArray();
  }
}
