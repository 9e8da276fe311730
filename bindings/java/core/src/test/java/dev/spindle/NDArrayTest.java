package dev.spindle;

import static dev.spindle.Fixtures.assertFails;
import static dev.spindle.Fixtures.assertValues;
import static dev.spindle.Fixtures.counting;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.nio.file.Path;
import java.util.List;
import java.util.Random;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class NDArrayTest {
  @Test
  void viewsShareTheirElements() {
    NDArray x = counting(2, 3);
    x.select(1, 1).assign(9);
    x.transpose().select(0, 2).addi(NDArray.of(new float[] {10, 20}));
    assertValues(x, 0, 9, 12, 3, 9, 25);
    assertValues(x.slice(1, 2, -1, -2), 12, 0, 25, 3);
    x.reshape(-1).put(new long[] {0}, 7);
    assertEquals(7, x.getFloat(0, 0));
    assertValues(x.transpose().reshape(6), 7, 3, 9, 9, 12, 25);
  }

  @Test
  void bothOrdersHoldTheSameValues() {
    NDArray f = counting(2, 3).dup('f');
    assertEquals('f', f.ordering());
    assertArrayEquals(new long[] {1, 2}, f.strides());
    assertValues(f.add(counting(2, 3)), 0, 2, 4, 6, 8, 10);
    assertValues(f.matmul(f.transpose()), 5, 14, 14, 50);
    assertValues(f.neg().sum(0), -3, -5, -7);
    assertEquals(5, f.argMax().getLong());
  }

  @Test
  void randomViewsOfAnySizeReadAndWriteExactlyTheirElements() {
    Random random = new Random(1);
    for (int round = 0; round < 60; round++) {
      int rows = 1 + random.nextInt(round % 2 == 0 ? 6 : 400);
      int columns = 1 + random.nextInt(round % 2 == 0 ? 6 : 400);
      DataType type = List.of(DataType.FLOAT32, DataType.INT64, DataType.FLOAT64, DataType.INT32).get(round / 2 % 4);
      NDArray whole = round % 3 == 0 ? NDArray.allocateDirect(type, rows, columns)
          : NDArray.create(round % 3 == 1 ? 'c' : 'f', type, rows, columns);
      whole.assign(counting(rows, columns));
      int first = random.nextInt(columns);
      int step = 1 + random.nextInt(7);
      NDArray view = whole.slice(0, rows - 1, -1, -1).slice(1, first, columns, step).transpose();
      view.assign(view.mul(2)).subi(NDArray.scalar(type, 1));
      float[] expected = counting(rows, columns).toFloatArray();
      for (int i = 0; i < expected.length; i++) {
        boolean seen = i % columns >= first && (i % columns - first) % step == 0;
        expected[i] = seen ? 2 * i - 1 : i;
      }
      assertValues(whole, expected);
    }
  }

  @Test
  void everyTypeConverts() {
    for (DataType type : DataType.values()) {
      if (type.bytes() > 0) {
        assertValues(NDArray.of(new float[] {1, 1}).cast(type), 1, 1);
      }
    }
    assertEquals(255, NDArray.of(new byte[] {-1}).reinterpret(DataType.UINT8).getLong());
    assertArrayEquals(new boolean[] {false, true}, counting(2).gt(0.5).toBooleanArray());
    assertArrayEquals(new long[] {Long.MAX_VALUE}, NDArray.of(new long[] {Long.MAX_VALUE}).abs().toLongArray());
  }

  @Test
  void emptyArraysWork() {
    assertValues(NDArray.zeros(DataType.FLOAT32, 2, 0).matmul(NDArray.zeros(DataType.FLOAT32, 0, 2)), 0, 0, 0, 0);
    assertArrayEquals(new long[] {0, 3}, NDArray.allocateDirect(DataType.FLOAT32, 0, 3).exp().shape());
    assertValues(counting(3).slice(0, 3, 3).neg());
  }

  @Test
  void stringsSequencesAndNoneCrossIntact() {
    String[] texts = {"", "a\0b", "日本 😀", "x".repeat(100_000)};
    NDArray strings = NDArray.of(texts, 2, 2);
    assertArrayEquals(new String[] {texts[0], texts[2], texts[1], texts[3]}, Ops.transpose(strings).toStringArray());
    strings.select(1, 0).assign(NDArray.of(new String[] {"z"}));
    assertEquals("z", strings.getString(1, 0));
    NDArray sequence = Ops.identity(NDArray.sequence(DataType.FLOAT32, List.of(counting(2), counting(300, 300))));
    assertValues(sequence.items().get(0), 0, 1);
    assertEquals(89_999, sequence.items().get(1).getFloat(299, 299));
    assertEquals(DataType.NONE, Ops.identity(NDArray.none()).dataType());
    assertThrows(SpindleException.BadType.class, sequence::toFloatArray);
  }

  @Test
  void savesAndPrints(@TempDir Path folder) {
    counting(2, 2).transpose().save(folder.resolve("x.npy"));
    NDArray loaded = NDArray.load(folder.resolve("x.npy"));
    assertValues(loaded, 0, 2, 1, 3);
    assertTrue(loaded.toString().startsWith("f32[2,2]"), loaded.toString());
  }

  @Test
  void refusesWhatDoesNotFit() {
    NDArray x = counting(2, 3);
    assertFails(SpindleException.BadShape.class, "takes 4 values, not 3", () -> NDArray.of(new float[3], 2, 2));
    assertThrows(SpindleException.BadShape.class, () -> NDArray.zeros(DataType.INT8, 1L << 32, 1L << 32));
    assertThrows(SpindleException.BadShape.class, () -> NDArray.zeros(DataType.INT8, -1, -1));
    assertThrows(SpindleException.BadShape.class, () -> x.reshape(4, -1));
    assertThrows(SpindleException.BadShape.class, () -> x.reshape(-1, -1));
    assertThrows(SpindleException.BadArgument.class, () -> x.slice(0, 1, 3));
    assertThrows(SpindleException.BadArgument.class, () -> x.select(0, Long.MAX_VALUE));
    assertThrows(SpindleException.BadArgument.class, () -> x.permute(0, 0));
    assertThrows(SpindleException.BadArgument.class, () -> x.broadcastTo(2, 2, 3).assign(1));
    assertThrows(IndexOutOfBoundsException.class, () -> x.getFloat(0, 3));
    assertFails(SpindleException.BadShape.class, "inner sizes differ", () -> x.matmul(x));
    assertThrows(SpindleException.BadType.class, () -> x.add(x.cast(DataType.INT32)));
    assertThrows(SpindleException.OutOfMemory.class, () -> x.broadcastTo(1L << 44, 2, 3).neg());
  }

  @Test
  void closingTwiceInEitherOrderDoesNothingAndReadsThenThrow() {
    for (int first = 0; first < 2; first++) {
      NDArray x = NDArray.allocateDirect(DataType.FLOAT32, 2);
      List<NDArray> both = List.of(x, x.add(1));
      both.get(first).close();
      assertEquals(2, both.get(1 - first).toFloatArray().length);
      both.forEach(NDArray::close);
      both.forEach(NDArray::close);
      for (NDArray closed : both) {
        assertThrows(IllegalStateException.class, closed::toFloatArray);
        assertThrows(IllegalStateException.class, closed::exp);
      }
    }
  }
}
