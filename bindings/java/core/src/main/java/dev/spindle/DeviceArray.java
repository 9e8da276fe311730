package dev.spindle;

import java.lang.ref.Reference;
import java.util.Arrays;

/**
 * An array in the Vulkan device's memory, for {@link Model#runOnDevice(java.util.Map)}. It never changes, so threads
 * may share it. Close it, since the collector does not feel that memory.
 */
public final class DeviceArray implements AutoCloseable {
  private final DataType dataType;
  private final long[] shape;
  private final Handle handle;

  DeviceArray(Message reply) {
    dataType = DataType.ofNumber(reply.integer());
    shape = reply.integers();
    handle = new Handle(this, "device array", reply.integer());
  }

  /** Copies an array of numbers, which may be any view. */
  public static DeviceArray upload(NDArray array) {
    try (Message message = Message.take()) {
      return new DeviceArray(message.putInput(array).send(Command.UPLOAD));
    }
  }

  /** A new c-order array on the heap. */
  public NDArray download() {
    try (Message message = Message.take()) {
      return writeTo(message).send(Command.DOWNLOAD).array();
    }
  }

  /** The type of the elements. */
  public DataType dataType() {
    return dataType;
  }

  /** A copy of the sizes. */
  public long[] shape() {
    return shape.clone();
  }

  Message writeTo(Message message) {
    message.putHandle(handle);
    Reference.reachabilityFence(this);
    return message;
  }

  /** Frees the memory once the runs that read it have finished. Closing again does nothing. */
  @Override
  public void close() {
    handle.close();
  }

  @Override
  public String toString() {
    return "DeviceArray " + dataType + Arrays.toString(shape);
  }
}
