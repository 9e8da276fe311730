package dev.spindle;

import static dev.spindle.Fixtures.assertFails;
import static dev.spindle.Fixtures.assertValues;
import static dev.spindle.Fixtures.counting;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.Arrays;
import java.util.List;
import java.util.Random;
import org.junit.jupiter.api.Test;

class OpsTest {
  @Test
  void typedWrappersEncodeTheirArguments() {
    NDArray x = counting(2, 3);
    assertValues(Ops.matmul(x, x, false, true), 5, 14, 14, 50);
    assertArrayEquals(new long[] {2, 1}, Ops.reduceSum(x, new long[] {1}, true).shape());
    assertValues(Ops.lrelu(x.select(0, 0).neg().sub(1), 0.5), -0.5f, -1, -1.5f);
    assertValues(Ops.split(x, 3, 1).get(2), 2, 5);
    assertValues(Ops.concat(List.of(x.select(0, 1), x.select(0, 0)), 0), 3, 4, 5, 0, 1, 2);
    assertValues(Ops.maxpool2d(counting(1, 1, 2, 4), 2, 2, 2, 2, 0, 0, 1, 1, 0), 5, 7);
    assertValues(Ops.clipbyvalue(x, null, NDArray.scalar(DataType.FLOAT32, 1)), 0, 1, 1, 1, 1, 1);
  }

  @Test
  void opsRunByNameAndIntoGivenArrays() {
    NDArray x = counting(2, 2);
    NDArray sum = NDArray.create('f', DataType.FLOAT32, 2, 2).assign(100);
    Op.named("matmul").runInto(List.of(sum), Args.NONE.floats(1, 1), x, x);
    assertValues(sum, 102, 103, 106, 111);
    assertFails(SpindleException.Unsupported.class, "'nothing'", () -> Op.named("nothing"));
    assertThrows(SpindleException.BadShape.class, () -> Op.named("neg").runInto(List.of(counting(3)), Args.NONE, x));
  }

  @Test
  void composedOpsHaveWrappersToo() {
    NDArray x = counting(3, 2);
    assertValues(Ops.unsortedSegmentSum(x, NDArray.of(new int[] {1, 0, 1}), 2), 2, 3, 4, 6);
    assertValues(Ops.moments(x, new long[] {1}, false).get(1), 0.25f, 0.25f, 0.25f);
    assertValues(Ops.decodeThreshold(x.mul(0), Ops.encodeThreshold(x, 4, 9).get(1)), 0, 0, 0, 0, 4, 4);
    assertValues(Op.named("mmul").run(Args.NONE.ints(1), x, x).get(0), 20, 26, 26, 35);
  }

  @Test
  void tensorsAlongDimensionsAreViews() {
    NDArray x = counting(2, 3, 2).dup('f');
    assertValues(x.tensorAlongDimension(2, -1, 0), 4, 5, 10, 11);
    x.allTensorsAlongDimension(1).get(2).assign(-1);
    assertValues(x.tensorAlongDimension(1, 1, 2), -1, 7, -1, 9, -1, 11);
    assertThrows(IndexOutOfBoundsException.class, () -> x.tensorAlongDimension(4, 1));
  }

  @Test
  void longListsOfInputsAndResultsFit() {
    List<NDArray> parts = Ops.split(counting(3000, 20), 3000, 0);
    assertValues(Ops.concat(parts, 0), counting(3000, 20).toFloatArray());
  }

  @Test
  void everyOpGivesAResultOrATypedErrorOnRandomInput() {
    Random random = new Random(2);
    List<NDArray> arrays = Arrays.asList(null, counting(2, 2), counting(2), counting(1, 2, 2, 2), counting(1, 2, 2),
        NDArray.zeros(DataType.FLOAT32, 0, 2), NDArray.scalar(DataType.FLOAT32, Double.NaN),
        NDArray.of(new long[] {1, 0}), NDArray.scalar(DataType.INT64, -1), NDArray.of(new boolean[] {true, false}),
        NDArray.of(new String[] {"a", "b"}), NDArray.none(), NDArray.sequence(DataType.FLOAT32, List.of(counting(2))));
    long[] integers = {0, 1, 1, 1, 2, -1, 7, Long.MIN_VALUE, Long.MAX_VALUE};
    int results = 0;
    for (Op op : Op.all()) {
      for (int round = 0; round < 150; round++) {
        NDArray[] inputs = new NDArray[random.nextInt(round % 4 == 0 ? 7 : 4)];
        Arrays.setAll(inputs, i -> arrays.get(random.nextInt(random.nextBoolean() ? 5 : arrays.size())));
        long[] picked = random.ints(random.nextInt(3) * random.nextInt(7), 0, integers.length)
            .mapToLong(i -> integers[i]).toArray();
        try {
          results += op.run(Args.NONE.ints(picked), inputs).size();
        } catch (SpindleException refused) {
          assertNotEquals(SpindleException.class, refused.getClass(), op + ": " + refused);
        }
      }
    }
    assertTrue(results > Op.all().size());
  }
}
