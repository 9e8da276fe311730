package dev.spindle;

import static dev.spindle.Fixtures.assertFails;
import static dev.spindle.Fixtures.assertValues;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.FloatBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class BufferTest {
  private static ByteBuffer oneAtOffsetThree(ByteOrder order) {
    return ByteBuffer.allocateDirect(16).order(order).putFloat(3, 1f).position(3).limit(7);
  }

  @Test
  void bigEndianBuffersAreRefusedOrCopiedRight() {
    ByteBuffer buffer = oneAtOffsetThree(ByteOrder.BIG_ENDIAN);
    assertFails(SpindleException.BadArgument.class, "BIG_ENDIAN", () -> NDArray.wrap(buffer, DataType.FLOAT32, 1));
    assertFails(SpindleException.BadArgument.class, "BIG_ENDIAN",
        () -> NDArray.wrap(buffer.asFloatBuffer(), DataType.FLOAT32, 1));
    assertValues(NDArray.copyOf(buffer, DataType.FLOAT32, 1), 1);
    assertEquals(3, buffer.position());
  }

  @Test
  void positionAndLimitAreHonoured() {
    ByteBuffer buffer = oneAtOffsetThree(ByteOrder.nativeOrder());
    NDArray x = NDArray.wrap(buffer, DataType.FLOAT32, 1);
    assertValues(x.addi(x), 2);
    assertEquals(2, buffer.getFloat(3));
    assertThrows(SpindleException.BadShape.class, () -> NDArray.wrap(buffer, DataType.FLOAT32, 2));
    FloatBuffer floats = buffer.clear().asFloatBuffer().put(new float[] {1, 2, 3, 4}).position(1).limit(3);
    assertValues(NDArray.wrap(floats, DataType.FLOAT32, 2).neg(), -2, -3);
    assertThrows(SpindleException.BadType.class, () -> NDArray.wrap(floats, DataType.INT32, 2));
  }

  @Test
  void readOnlyBuffersAreNotWritten() {
    ByteBuffer buffer = oneAtOffsetThree(ByteOrder.nativeOrder()).asReadOnlyBuffer().order(ByteOrder.nativeOrder());
    NDArray x = NDArray.wrap(buffer, DataType.FLOAT32, 1);
    assertFails(SpindleException.BadArgument.class, "read-only", () -> x.addi(x));
    assertValues(x, 1);
  }

  @Test
  void anyByteButZeroIsTrue() {
    ByteBuffer bytes = ByteBuffer.allocateDirect(2).put(1, (byte) 0x80);
    assertValues(NDArray.wrap(bytes, DataType.BOOL, 2), 0, 1);
    assertValues(NDArray.copyOf(bytes, DataType.BOOL, 2), 0, 1);
  }

  @Test
  void aBorrowedBufferStaysAlive() throws InterruptedException {
    int count = 10 << 20;
    FloatBuffer buffer = ByteBuffer.allocateDirect(4 * count).order(ByteOrder.nativeOrder()).asFloatBuffer();
    NDArray view = NDArray.wrap(buffer.put(count - 1, 5), DataType.FLOAT32, count).slice(0, count - 1, count);
    buffer = null;
    System.gc();
    Thread.sleep(50);
    assertValues(view.neg(), -5);
  }

  @Test
  void mappedFilesAreOnlyCopied(@TempDir Path folder) throws IOException {
    try (FileChannel file = FileChannel.open(Files.write(folder.resolve("x"), new byte[4]))) {
      FloatBuffer mapped = file.map(FileChannel.MapMode.READ_ONLY, 0, 4).order(ByteOrder.nativeOrder()).asFloatBuffer();
      assertFails(SpindleException.BadArgument.class, "mapped file", () -> NDArray.wrap(mapped, DataType.FLOAT32, 1));
      assertValues(NDArray.copyOf(mapped, DataType.FLOAT32, 1), 0);
    }
  }
}
