package dev.spindle;

import java.nio.Buffer;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.DoubleBuffer;
import java.nio.FloatBuffer;
import java.nio.IntBuffer;
import java.nio.LongBuffer;
import java.nio.ShortBuffer;

/** Makes arrays of the elements between a buffer's position and its limit, neither of which moves. */
final class Buffers {
  private Buffers() {}

  static NDArray wrap(Buffer given, DataType type, long[] shape) {
    Library.load();
    Buffer buffer = typed(given, type);
    Layout layout = Layout.holding(buffer.remaining(), 'c', shape);
    if (!buffer.isDirect()) {
      throw new SpindleException.BadArgument("the buffer is not direct; use NDArray.copyOf");
    }
    if (type.bytes() > 1 && orderOf(buffer) != ByteOrder.nativeOrder()) {
      throw new SpindleException.BadArgument("the buffer is " + orderOf(buffer) + ", and this machine is not. Call "
          + "order(ByteOrder.nativeOrder()) before filling it, or use NDArray.copyOf");
    }
    return new NDArray(type, Memory.of(buffer, type.bytes()), layout);
  }

  static NDArray copy(Buffer given, DataType type, long[] shape) {
    Buffer buffer = typed(given, type);
    Layout layout = Layout.holding(buffer.remaining(), 'c', shape);
    Object elements = type.newArray(layout.span);
    if (buffer instanceof FloatBuffer floats) {
      floats.get((float[]) elements);
    } else if (buffer instanceof DoubleBuffer doubles) {
      doubles.get((double[]) elements);
    } else if (buffer instanceof LongBuffer longs) {
      longs.get((long[]) elements);
    } else if (buffer instanceof IntBuffer ints) {
      ints.get((int[]) elements);
    } else if (buffer instanceof ShortBuffer shorts) {
      shorts.get((short[]) elements);
    } else {
      byte[] bytes = (byte[]) elements;
      ((ByteBuffer) buffer).get(bytes);
      for (int i = 0; type == DataType.BOOL && i < bytes.length; i++) {
        bytes[i] = (byte) (bytes[i] != 0 ? 1 : 0);
      }
    }
    return new NDArray(type, elements, layout);
  }

  /** A view of our own, whose elements are the type's. */
  private static Buffer typed(Buffer buffer, DataType type) {
    ByteBuffer bytes = buffer instanceof ByteBuffer given ? given.slice().order(given.order()) : ByteBuffer.allocate(0);
    Buffer view = switch (type.bytes()) {
      case 8 -> type == DataType.FLOAT64 ? bytes.asDoubleBuffer() : bytes.asLongBuffer();
      case 4 -> type == DataType.FLOAT32 ? bytes.asFloatBuffer() : bytes.asIntBuffer();
      case 2 -> bytes.asShortBuffer();
      case 1 -> bytes;
      default -> throw new SpindleException.BadType("a buffer cannot hold elements of type " + type);
    };
    if (bytes.capacity() % type.bytes() != 0) {
      throw new SpindleException.BadShape(bytes.capacity() + " bytes are no whole number of " + type + " elements");
    }
    if (buffer instanceof ByteBuffer) {
      return view;
    }
    if (kindOf(buffer) != kindOf(view)) {
      throw new SpindleException.BadType("a " + kindOf(buffer).getSimpleName() + " cannot hold elements of type "
          + type);
    }
    return buffer.slice();
  }

  /** FloatBuffer, LongBuffer and so on. */
  private static Class<?> kindOf(Buffer buffer) {
    Class<?> kind = buffer.getClass();
    while (kind.getSuperclass() != Buffer.class) {
      kind = kind.getSuperclass();
    }
    return kind;
  }

  private static ByteOrder orderOf(Buffer buffer) {
    if (buffer instanceof FloatBuffer floats) {
      return floats.order();
    } else if (buffer instanceof DoubleBuffer doubles) {
      return doubles.order();
    } else if (buffer instanceof LongBuffer longs) {
      return longs.order();
    }
    return buffer instanceof IntBuffer ints ? ints.order() : ((ShortBuffer) buffer).order();
  }
}
