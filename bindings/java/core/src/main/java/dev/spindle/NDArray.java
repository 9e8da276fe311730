package dev.spindle;

import java.nio.Buffer;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.stream.LongStream;

/**
 * Elements of one type, with a shape and strides. They lie in a Java array or a direct buffer, so the collector frees
 * them and an array never needs closing. Views share the elements, and {@link #dup()} makes new ones.
 *
 * <p>As with a Java array, threads may read one at the same time, and must order their writes themselves.
 */
public final class NDArray extends Maths<NDArray> implements AutoCloseable {
  private record Sequence(DataType itemType, List<NDArray> items) {}

  /** Up to this many elements are rearranged sooner in Java than by the engine. */
  private static final int FEW = 1024;

  private final DataType type;
  private final Layout layout;
  /** A Java array, a Memory or a Sequence; null once closed. */
  private Object elements;

  NDArray(DataType type, Object elements, Layout layout) {
    this.type = type;
    this.elements = elements;
    this.layout = layout;
  }

  private static NDArray over(DataType type, Object values, int count, long[] shape) {
    return new NDArray(type, values, Layout.holding(count, 'c', shape.length == 0 ? new long[] {count} : shape));
  }

  /** Shares {@code values}, which are in c order. Without a shape, they are a vector. */
  public static NDArray of(float[] values, long... shape) {
    return over(DataType.FLOAT32, values, values.length, shape);
  }

  /** The same for doubles. */
  public static NDArray of(double[] values, long... shape) {
    return over(DataType.FLOAT64, values, values.length, shape);
  }

  /** The same for longs. */
  public static NDArray of(long[] values, long... shape) {
    return over(DataType.INT64, values, values.length, shape);
  }

  /** The same for ints. */
  public static NDArray of(int[] values, long... shape) {
    return over(DataType.INT32, values, values.length, shape);
  }

  /** The same for shorts. */
  public static NDArray of(short[] values, long... shape) {
    return over(DataType.INT16, values, values.length, shape);
  }

  /** The same for signed bytes; {@link #reinterpret} makes them unsigned. */
  public static NDArray of(byte[] values, long... shape) {
    return over(DataType.INT8, values, values.length, shape);
  }

  /** The same for bools, which are copied. */
  public static NDArray of(boolean[] values, long... shape) {
    byte[] bytes = new byte[values.length];
    for (int i = 0; i < bytes.length; i++) {
      bytes[i] = (byte) (values[i] ? 1 : 0);
    }
    return over(DataType.BOOL, bytes, bytes.length, shape);
  }

  /** The same for text, which is copied. */
  public static NDArray of(String[] values, long... shape) {
    return over(DataType.STRING, List.of(values).toArray(new String[0]), values.length, shape);
  }

  /** One element with no axes, converted to {@code type}. */
  public static NDArray scalar(DataType type, double value) {
    return switch (type) {
      case FLOAT32 -> new NDArray(type, new float[] {(float) value}, Layout.SCALAR);
      case FLOAT64 -> new NDArray(type, new double[] {value}, Layout.SCALAR);
      default -> scalar(DataType.FLOAT64, value).cast(type);
    };
  }

  /** Zeros or empty strings, in c order. */
  public static NDArray zeros(DataType type, long... shape) {
    return create('c', type, shape);
  }

  /** Zeros or empty strings, in order 'c' or 'f'. */
  public static NDArray create(char order, DataType type, long... shape) {
    Layout layout = Layout.dense(order, shape.clone());
    return new NDArray(type, type.newArray(layout.span), layout);
  }

  /** Zeros in direct memory, which the engine reads and writes in place. At most 2 GiB. */
  public static NDArray allocateDirect(DataType type, long... shape) {
    Library.load();
    Layout layout = Layout.dense('c', shape.clone());
    long bytes = layout.length * type.bytes();
    if (type.bytes() == 0 || bytes > Layout.LONGEST_JAVA_ARRAY) {
      throw new SpindleException.BadArgument("a direct buffer cannot hold " + layout.length + " elements of " + type);
    }
    return new NDArray(type, Memory.allocate((int) bytes), layout);
  }

  /**
   * Shares a direct buffer's elements from its position to its limit, and keeps the buffer alive. It is a ByteBuffer or
   * a view of the type's size, in native byte order, and not part of a mapped file or a memory segment.
   */
  public static NDArray wrap(Buffer buffer, DataType type, long... shape) {
    return Buffers.wrap(buffer, type, shape);
  }

  /** Copies any buffer's elements from its position to its limit, in its own byte order. */
  public static NDArray copyOf(Buffer buffer, DataType type, long... shape) {
    return Buffers.copy(buffer, type, shape);
  }

  /** A list of arrays of one element type and any shapes. */
  public static NDArray sequence(DataType itemType, List<NDArray> items) {
    List<NDArray> copy = List.copyOf(items);
    if (itemType == DataType.SEQUENCE || itemType == DataType.NONE || copy.stream().anyMatch(x -> x.type != itemType)) {
      throw new SpindleException.BadType("the items of a sequence must all be arrays of type " + itemType);
    }
    return new NDArray(DataType.SEQUENCE, new Sequence(itemType, copy), Layout.SCALAR);
  }

  /** An optional without a value. */
  public static NDArray none() {
    return new NDArray(DataType.NONE, DataType.NONE, Layout.SCALAR);
  }

  /** Reads a .npy file, or ONNX's encoding of a value. */
  public static NDArray load(Path path) {
    try (Message message = Message.take()) {
      return message.putPath(path).send(Command.LOAD_ARRAY).array();
    }
  }

  /** Writes ONNX's encoding if the name ends in ".pb", and otherwise .npy. */
  public void save(Path path) {
    try (Message message = Message.take()) {
      message.putInput(this).putPath(path).send(Command.SAVE_ARRAY);
    }
  }

  /** The elements' type. */
  public DataType dataType() {
    return type;
  }

  /** The size of each axis. */
  public long[] shape() {
    return layout.shape.clone();
  }

  /** The step between neighbours along each axis, in elements. */
  public long[] strides() {
    return layout.strides.clone();
  }

  /** The number of axes. */
  public int rank() {
    return layout.shape.length;
  }

  /** The size of one axis, which may be negative. */
  public long size(int axis) {
    return layout.shape[layout.axis(axis)];
  }

  /** The number of elements. */
  public long length() {
    return layout.length;
  }

  /** 'f' if the array is dense in f order only, else 'c'. */
  public char ordering() {
    return !layout.isDense('c') && layout.isDense('f') ? 'f' : 'c';
  }

  /** Whether the elements lie in direct memory. */
  public boolean isDirect() {
    return elements() instanceof Memory;
  }

  /** A sequence's arrays. */
  public List<NDArray> items() {
    return asSequence().items();
  }

  /** The element type of a sequence's arrays. */
  public DataType itemType() {
    return asSequence().itemType();
  }

  private Sequence asSequence() {
    if (elements() instanceof Sequence sequence) {
      return sequence;
    }
    throw new SpindleException.BadType("an array of " + type + " is not a sequence");
  }

  /** One element, converted. An array of one element needs no index. */
  public double getDouble(long... index) {
    Object values = elements();
    int position = layout.position(index);
    if (values instanceof float[] floats) {
      return floats[position];
    }
    return values instanceof double[] doubles ? doubles[position] : element(position).toDoubleArray()[0];
  }

  /** The same as a float. */
  public float getFloat(long... index) {
    return (float) getDouble(index);
  }

  /** The same as a long. */
  public long getLong(long... index) {
    int position = layout.position(index);
    return elements() instanceof long[] longs ? longs[position] : element(position).toLongArray()[0];
  }

  /** The same as text. */
  public String getString(long... index) {
    return element(layout.position(index)).toStringArray()[0];
  }

  /** Writes one element, converted. */
  public NDArray put(long[] index, double value) {
    int position = layout.position(index);
    if (writableElements() instanceof float[] floats) {
      floats[position] = (float) value;
    } else {
      element(position).assign(value);
    }
    return this;
  }

  private NDArray element(int position) {
    return view(new Layout(Layout.SCALAR.shape, Layout.SCALAR.strides, position));
  }

  /** A copy of all elements in c order, converted if need be. */
  public float[] toFloatArray() {
    return (float[]) copyAs(DataType.FLOAT32);
  }

  /** The same as doubles. */
  public double[] toDoubleArray() {
    return (double[]) copyAs(DataType.FLOAT64);
  }

  /** The same as longs. */
  public long[] toLongArray() {
    return (long[]) copyAs(DataType.INT64);
  }

  /** The same as ints. */
  public int[] toIntArray() {
    return (int[]) copyAs(DataType.INT32);
  }

  /** The same as shorts. */
  public short[] toShortArray() {
    return (short[]) copyAs(DataType.INT16);
  }

  /** The same as bytes. Unsigned ones keep their bits. */
  public byte[] toByteArray() {
    return (byte[]) copyAs(DataType.INT8);
  }

  /** The same as text. */
  public String[] toStringArray() {
    return (String[]) copyAs(DataType.STRING);
  }

  /** The same as bools. */
  public boolean[] toBooleanArray() {
    byte[] bytes = (byte[]) copyAs(DataType.BOOL);
    boolean[] values = new boolean[bytes.length];
    for (int i = 0; i < values.length; i++) {
      values[i] = bytes[i] != 0;
    }
    return values;
  }

  private Object copyAs(DataType wanted) {
    return (wanted == type ? this : cast(wanted)).dup().elements;
  }

  /** New elements on the heap, in c order. */
  public NDArray dup() {
    return dup('c');
  }

  /** New elements on the heap, in order 'c' or 'f'. */
  public NDArray dup(char order) {
    Object values = elements();
    if (values instanceof Sequence sequence) {
      return sequence(sequence.itemType(), sequence.items().stream().map(item -> item.dup(order)).toList());
    }
    if (type == DataType.NONE) {
      return none();
    }
    Layout dense = Layout.dense(order, layout.shape);
    NDArray copy = new NDArray(type, type.newArray(dense.span), dense);
    boolean straight = layout.isDense(order);
    if (values instanceof Memory memory && straight && type != DataType.BOOL) {
      memory.read(layout.offset, copy.elements, 0, dense.span);
    } else if (values instanceof Memory || !straight && type.bytes() > 0 && !layout.isThin() && length() > FEW) {
      copy.assign(this);
    } else {
      Layout.copy(values, layout, copy.elements, dense);
    }
    return copy;
  }

  /** Copies {@code source} into this array, broadcasting and converting it. The two may overlap. */
  public NDArray assign(NDArray source) {
    if (writableElements() instanceof String[] strings) {
      NDArray texts = (source.type == type ? source : source.cast(type)).broadcastTo(layout.shape).dup();
      Layout.copy(texts.elements, texts.layout, strings, layout);
    } else {
      try (Message message = Message.take()) {
        message.putInput(source).putOutputs(this).send(Command.ASSIGN);
      }
    }
    return this;
  }

  /** Fills this array with one value. */
  public NDArray assign(double value) {
    return assign(scalar(value));
  }

  /** {@link #add(Maths)} in place. */
  public NDArray addi(NDArray other) {
    Registry.ADD.runInto(List.of(this), Args.NONE, this, other);
    return this;
  }

  /** {@link #sub(Maths)} in place. */
  public NDArray subi(NDArray other) {
    Registry.SUBTRACT.runInto(List.of(this), Args.NONE, this, other);
    return this;
  }

  /** {@link #mul(Maths)} in place. */
  public NDArray muli(NDArray other) {
    Registry.MULTIPLY.runInto(List.of(this), Args.NONE, this, other);
    return this;
  }

  /** {@link #div(Maths)} in place. */
  public NDArray divi(NDArray other) {
    Registry.DIVIDE.runInto(List.of(this), Args.NONE, this, other);
    return this;
  }

  /** A view where the strides allow, and else a copy. */
  @Override
  public NDArray reshape(long... shape) {
    Layout reshaped = layout.view(Command.RESHAPE, layout.resolve(shape));
    return reshaped != null ? view(reshaped) : dup().reshape(shape);
  }

  /** A view, whose axis i is axis {@code axes[i]} of this. */
  @Override
  public NDArray permute(long... axes) {
    return view(layout.view(Command.PERMUTE, axes));
  }

  /** A view with the axes reversed. It turns c order into f order. */
  @Override
  public NDArray transpose() {
    long[] axes = new long[rank()];
    Arrays.setAll(axes, axis -> -1 - axis);
    return permute(axes);
  }

  /** A view that repeats the elements, and cannot be written to. */
  public NDArray broadcastTo(long... shape) {
    return view(layout.view(Command.BROADCAST, shape));
  }

  /** A view of the positions from {@code begin} up to, and without, {@code end}. */
  public NDArray slice(int axis, long begin, long end) {
    return slice(axis, begin, end, 1);
  }

  /** The same in steps. With a negative step, an end of -1 includes position 0. */
  public NDArray slice(int axis, long begin, long end, long step) {
    return view(layout.view(Command.SLICE, axis, begin, end, step));
  }

  /** A view of one position along an axis, without that axis: {@code select(0, i)} is row i. */
  public NDArray select(int axis, long position) {
    return view(layout.view(Command.SLICE, axis, position, position + 1, 1).dropping(layout.axis(axis)));
  }

  /** How many views {@link #tensorAlongDimension} has for these axes. */
  public long tensorsAlongDimension(int... axes) {
    return layout.without(axes).length;
  }

  /**
   * A view that spans these axes, in this array's order. There is one for each position on the other axes, numbered in
   * c order: of a matrix, axis 1 gives a row and axis 0 a column.
   */
  public NDArray tensorAlongDimension(long index, int... axes) {
    return view(layout.along(index, axes));
  }

  /** All of them. */
  public List<NDArray> allTensorsAlongDimension(int... axes) {
    return LongStream.range(0, tensorsAlongDimension(axes)).mapToObj(i -> tensorAlongDimension(i, axes)).toList();
  }

  /** A view of integers' or narrow floats' bits as another such type of the same size, such as UINT8 or FLOAT16. */
  public NDArray reinterpret(DataType other) {
    if (type.bytes() == 0 || type == DataType.BOOL || other == DataType.BOOL
        || other.newArray(0).getClass() != type.newArray(0).getClass()) {
      throw new SpindleException.BadType(type + " cannot be read as " + other + "; use cast()");
    }
    return new NDArray(other, elements(), layout);
  }

  private NDArray view(Layout viewed) {
    if (type == DataType.SEQUENCE || type == DataType.NONE) {
      throw new SpindleException.BadType("a value of type " + type + " has no elements");
    }
    return new NDArray(type, elements(), viewed);
  }

  /** Lets go of the elements, which is never needed. Later reads throw; views and running calls are not affected. */
  @Override
  public void close() {
    elements = null;
  }

  /** The type, and then nested rows. Long axes show only their ends. */
  @Override
  public String toString() {
    if (elements == null) {
      return "closed " + type + Arrays.toString(layout.shape);
    }
    try (Message message = Message.take()) {
      return message.putInput(this).send(Command.PRINT).text();
    }
  }

  Layout layout() {
    return layout;
  }

  Object elements() {
    Object held = elements;
    if (held == null) {
      throw new IllegalStateException("the array is closed");
    }
    return held;
  }

  Object writableElements() {
    Object held = elements();
    if (held instanceof Memory memory && memory.isReadOnly() || layout.repeats()) {
      throw new SpindleException.BadArgument("the array is a read-only buffer or a broadcast view");
    }
    return held;
  }

  @Override
  NDArray apply(Op op, Args args) {
    return op.first(args, this);
  }

  @Override
  NDArray apply(Op op, NDArray other) {
    return op.first(Args.NONE, this, other);
  }

  @Override
  NDArray scalar(double value) {
    return scalar(type, value);
  }
}
