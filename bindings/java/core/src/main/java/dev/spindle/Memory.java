package dev.spindle;

import java.lang.ref.Reference;
import java.nio.Buffer;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.DoubleBuffer;
import java.nio.FloatBuffer;
import java.nio.IntBuffer;
import java.nio.LongBuffer;
import java.nio.ShortBuffer;

/** Direct memory, which the collector frees once nothing refers to it. */
final class Memory {
  private static final int ALIGNMENT = 64;

  private final Buffer owner;
  private final long address;
  private final ByteBuffer bytes;
  private final ShortBuffer shorts;
  private final IntBuffer ints;
  private final LongBuffer longs;
  private final FloatBuffer floats;
  private final DoubleBuffer doubles;

  private Memory(Buffer owner, long address, int count) {
    this.owner = owner;
    this.address = address;
    bytes = (count == 0 ? ByteBuffer.allocate(0) : Native.bytesAt(address, count)).order(ByteOrder.nativeOrder());
    shorts = bytes.asShortBuffer();
    ints = bytes.asIntBuffer();
    longs = bytes.asLongBuffer();
    floats = bytes.asFloatBuffer();
    doubles = bytes.asDoubleBuffer();
  }

  /** Zeros, starting on a cache line. */
  static Memory allocate(int count) {
    ByteBuffer owner = ByteBuffer.allocateDirect(count + ALIGNMENT);
    return new Memory(owner, (Native.address(owner) + ALIGNMENT - 1) & -ALIGNMENT, count);
  }

  /** A direct buffer's elements from its position to its limit. */
  static Memory of(Buffer buffer, int elementBytes) {
    Buffer slice = buffer.slice();
    for (Object part = slice; part instanceof Buffer view; part = Native.field(view, "att", "Ljava/lang/Object;")) {
      if (Native.field(view, "fd", "Ljava/io/FileDescriptor;") != null
          || Native.field(view, "segment", "Ljava/lang/foreign/MemorySegment;") != null
          || Native.field(view, "segment", "Ljdk/internal/access/foreign/MemorySegmentProxy;") != null) {
        throw new SpindleException.BadArgument("the buffer belongs to a mapped file or a memory segment, which could "
            + "vanish during a run; use NDArray.copyOf");
      }
    }
    return new Memory(slice, Native.address(slice), Math.multiplyExact(slice.capacity(), elementBytes));
  }

  long address() {
    return address;
  }

  int size() {
    return bytes.capacity();
  }

  boolean isReadOnly() {
    return owner.isReadOnly();
  }

  /** Copies from a primitive array. Positions and the count are in its elements. */
  void write(int position, Object array, int first, int count) {
    if (array instanceof float[] values) {
      floats.put(position, values, first, count);
    } else if (array instanceof long[] values) {
      longs.put(position, values, first, count);
    } else if (array instanceof double[] values) {
      doubles.put(position, values, first, count);
    } else if (array instanceof int[] values) {
      ints.put(position, values, first, count);
    } else if (array instanceof short[] values) {
      shorts.put(position, values, first, count);
    } else {
      bytes.put(position, (byte[]) array, first, count);
    }
    Reference.reachabilityFence(this);
  }

  /** The reverse of {@link #write}. */
  void read(int position, Object array, int first, int count) {
    if (array instanceof float[] values) {
      floats.get(position, values, first, count);
    } else if (array instanceof long[] values) {
      longs.get(position, values, first, count);
    } else if (array instanceof double[] values) {
      doubles.get(position, values, first, count);
    } else if (array instanceof int[] values) {
      ints.get(position, values, first, count);
    } else if (array instanceof short[] values) {
      shorts.get(position, values, first, count);
    } else {
      bytes.get(position, (byte[]) array, first, count);
    }
    Reference.reachabilityFence(this);
  }
}
