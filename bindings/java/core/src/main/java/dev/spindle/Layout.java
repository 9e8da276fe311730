package dev.spindle;

import java.util.Arrays;

/** Where an array's elements lie. Positions count elements. Nothing changes its arrays. */
final class Layout {
  static final Layout SCALAR = dense('c', new long[0]);
  private static final int MAX_RANK = 32;
  static final int LONGEST_JAVA_ARRAY = Integer.MAX_VALUE - 128;

  final long[] shape;
  final long[] strides;
  /** The position of the first element. */
  final int offset;
  final long length;
  /** The lowest position that is used, and how many follow from it up to the highest. */
  final int start;
  final int span;

  Layout(long[] shape, long[] strides, long offset) {
    long count = 1;
    long below = 0;
    long above = 0;
    for (int axis = 0; axis < shape.length; axis++) {
      long reach = (shape[axis] - 1) * strides[axis];
      below += Math.min(reach, 0);
      above += Math.max(reach, 0);
      count *= shape[axis];
    }
    this.shape = shape;
    this.strides = strides;
    this.offset = count == 0 ? 0 : (int) offset;
    length = count;
    start = count == 0 ? 0 : (int) (offset + below);
    span = count == 0 ? 0 : (int) (above - below + 1);
  }

  /** Takes over {@code shape}, and checks it. */
  static Layout dense(char order, long[] shape) {
    if (order != 'c' && order != 'f') {
      throw new SpindleException.BadArgument("the order is '" + order + "'; it must be 'c' or 'f'");
    }
    if (shape.length > MAX_RANK) {
      throw new SpindleException.BadShape("the rank is " + shape.length + "; the limit is " + MAX_RANK);
    }
    long[] strides = new long[shape.length];
    long step = 1;
    for (int i = 0; i < shape.length; i++) {
      int axis = order == 'c' ? shape.length - 1 - i : i;
      strides[axis] = step;
      step *= Math.max(shape[axis], 1);
      if (shape[axis] < 0 || shape[axis] > LONGEST_JAVA_ARRAY || step > LONGEST_JAVA_ARRAY) {
        throw new SpindleException.BadShape(
            "shape " + Arrays.toString(shape) + " has a negative size, or too many elements for a Java array");
      }
    }
    return new Layout(shape, strides, 0);
  }

  /** A dense layout for exactly {@code count} values. */
  static Layout holding(int count, char order, long[] shape) {
    Layout layout = dense(order, shape.clone());
    if (layout.length != count) {
      throw new SpindleException.BadShape(
          "shape " + Arrays.toString(shape) + " takes " + layout.length + " values, not " + count);
    }
    return layout;
  }

  boolean isDense(char order) {
    long step = 1;
    for (int i = 0; i < shape.length && length > 0; i++) {
      int axis = order == 'c' ? shape.length - 1 - i : i;
      if (shape[axis] > 1 && strides[axis] != step) {
        return false;
      }
      step *= shape[axis];
    }
    return true;
  }

  /** Whether copying the stretch that it runs through would cost more than gathering its elements. */
  boolean isThin() {
    return span > 4 * length + 64;
  }

  /** Whether some axis shows one element several times. */
  boolean repeats() {
    for (int axis = 0; axis < shape.length; axis++) {
      if (shape[axis] > 1 && strides[axis] == 0) {
        return length > 0;
      }
    }
    return false;
  }

  int axis(int axis) {
    if (axis < -shape.length || axis >= shape.length) {
      throw new SpindleException.BadArgument("axis " + axis + " is out of range for rank " + shape.length);
    }
    return axis < 0 ? axis + shape.length : axis;
  }

  int position(long[] index) {
    boolean fits = index.length == shape.length || index.length == 0 && length == 1;
    long position = offset;
    for (int axis = 0; fits && axis < index.length; axis++) {
      long at = index[axis];
      fits = at >= 0 && at < shape[axis];
      position += at * strides[axis];
    }
    if (!fits) {
      throw new IndexOutOfBoundsException(
          "index " + Arrays.toString(index) + " does not fit shape " + Arrays.toString(shape));
    }
    return (int) position;
  }

  /** A copy of {@code target} in which one size of -1 is worked out. */
  long[] resolve(long[] target) {
    long[] resolved = target.clone();
    for (int axis = 0; axis < resolved.length; axis++) {
      if (resolved[axis] == -1) {
        resolved[axis] = 1;
        resolved[axis] = length / Math.max(dense('c', resolved).length, 1);
      }
    }
    return resolved;
  }

  /** Has the engine work out a view. Null if no strides can express it. */
  Layout view(Command command, long... arguments) {
    try (Message message = Message.take()) {
      message.putIntegers(shape).putIntegers(strides).putIntegers(arguments).send(command);
      if (command == Command.RESHAPE && !message.flag()) {
        return null;
      }
      return new Layout(message.integers(), message.integers(), offset + message.integer());
    }
  }

  /** Without an axis of length 1. */
  Layout dropping(int axis) {
    return new Layout(without(shape, axis), without(strides, axis), offset);
  }

  /** Position 0 on some axes, without them. */
  Layout without(int[] axes) {
    return keeping(~maskOf(axes), offset);
  }

  /** Only some axes, at a position on the others that counts in c order. */
  Layout along(long index, int[] axes) {
    Layout others = without(axes);
    if (index < 0 || index >= others.length) {
      throw new IndexOutOfBoundsException("there are " + others.length + " tensors along axes " + Arrays.toString(axes)
          + ", so no number " + index);
    }
    long position = offset;
    long rest = index;
    for (int axis = others.shape.length - 1; axis >= 0; axis--) {
      position += rest % others.shape[axis] * others.strides[axis];
      rest /= others.shape[axis];
    }
    return keeping(maskOf(axes), position);
  }

  private int maskOf(int[] axes) {
    int mask = 0;
    for (int axis : axes) {
      mask |= 1 << axis(axis);
    }
    if (Integer.bitCount(mask) != axes.length) {
      throw new SpindleException.BadArgument("the axes " + Arrays.toString(axes) + " name one axis twice");
    }
    return mask;
  }

  private Layout keeping(int mask, long position) {
    long[] keptShape = shape;
    long[] keptStrides = strides;
    for (int axis = shape.length - 1; axis >= 0; axis--) {
      if ((mask >> axis & 1) == 0) {
        keptShape = without(keptShape, axis);
        keptStrides = without(keptStrides, axis);
      }
    }
    return new Layout(keptShape, keptStrides, position);
  }

  private static long[] without(long[] values, int index) {
    long[] rest = Arrays.copyOf(values, values.length - 1);
    System.arraycopy(values, index + 1, rest, index, rest.length - index);
    return rest;
  }

  /** Copies between two Java arrays of one type, whose layouts have one shape. */
  static void copy(Object source, Layout from, Object target, Layout to) {
    if (from.isDense('c') && to.isDense('c') || from.isDense('f') && to.isDense('f')) {
      System.arraycopy(source, from.offset, target, to.offset, (int) from.length);
    } else if (from.length > 0) {
      copy(0, source, from, from.offset, target, to, to.offset);
    }
  }

  private static void copy(int axis, Object source, Layout from, int read, Object target, Layout to, int write) {
    int count = (int) from.shape[axis];
    int readStep = (int) from.strides[axis];
    int writeStep = (int) to.strides[axis];
    if (axis < from.shape.length - 1) {
      for (int i = 0; i < count; i++) {
        copy(axis + 1, source, from, read + i * readStep, target, to, write + i * writeStep);
      }
    } else if (readStep == 1 && writeStep == 1) {
      System.arraycopy(source, read, target, write, count);
    } else if (source instanceof float[] floats && target instanceof float[] results) {
      for (int i = 0; i < count; i++) {
        results[write + i * writeStep] = floats[read + i * readStep];
      }
    } else {
      for (int i = 0; i < count; i++) {
        System.arraycopy(source, read + i * readStep, target, write + i * writeStep, 1);
      }
    }
  }
}
