package dev.spindle;

/**
 * Everyday maths, which an {@link NDArray} computes at once and a {@link Variable} adds to its graph. Operands
 * broadcast as in NumPy and have one element type, which a number takes too. Axes may be negative.
 *
 * @param <T> the operands' class
 */
public abstract sealed class Maths<T extends Maths<T>> permits NDArray, Variable {
  Maths() {}

  abstract T apply(Op op, Args args);

  abstract T apply(Op op, T other);

  /** A scalar of this one's element type. */
  abstract T scalar(double value);

  /** The sum. */
  public T add(T other) {
    return apply(Registry.ADD, other);
  }

  /** The same with a number. */
  public T add(double other) {
    return add(scalar(other));
  }

  /** The difference. */
  public T sub(T other) {
    return apply(Registry.SUBTRACT, other);
  }

  /** The same with a number. */
  public T sub(double other) {
    return sub(scalar(other));
  }

  /** The product of each pair of elements. */
  public T mul(T other) {
    return apply(Registry.MULTIPLY, other);
  }

  /** The same with a number. */
  public T mul(double other) {
    return mul(scalar(other));
  }

  /** The quotient, which truncates for integers. */
  public T div(T other) {
    return apply(Registry.DIVIDE, other);
  }

  /** The same with a number. */
  public T div(double other) {
    return div(scalar(other));
  }

  /** Raised to a power. */
  public T pow(T other) {
    return apply(Registry.POW, other);
  }

  /** The same with a number. */
  public T pow(double other) {
    return pow(scalar(other));
  }

  /** Where this is greater, as bools. */
  public T gt(T other) {
    return apply(Registry.GREATER, other);
  }

  /** The same with a number. */
  public T gt(double other) {
    return gt(scalar(other));
  }

  /** Where this is less, as bools. */
  public T lt(T other) {
    return apply(Registry.LESS, other);
  }

  /** The same with a number. */
  public T lt(double other) {
    return lt(scalar(other));
  }

  /** Where the two are equal, as bools. */
  public T eq(T other) {
    return apply(Registry.EQUALS, other);
  }

  /** The same with a number. */
  public T eq(double other) {
    return eq(scalar(other));
  }

  /** The matrix product, with NumPy's rules for vectors and batches. */
  public T matmul(T other) {
    return apply(Registry.MATMUL, other);
  }

  /** Each element negated. */
  public T neg() {
    return apply(Registry.NEG, Args.NONE);
  }

  /** The absolute values. */
  public T abs() {
    return apply(Registry.ABS, Args.NONE);
  }

  /** The square roots. */
  public T sqrt() {
    return apply(Registry.SQRT, Args.NONE);
  }

  /** The exponentials. */
  public T exp() {
    return apply(Registry.EXP, Args.NONE);
  }

  /** The natural logarithms. */
  public T log() {
    return apply(Registry.LOG, Args.NONE);
  }

  /** The hyperbolic tangents. */
  public T tanh() {
    return apply(Registry.TANH, Args.NONE);
  }

  /** 1 / (1 + exp(-x)). */
  public T sigmoid() {
    return apply(Registry.SIGMOID, Args.NONE);
  }

  /** The greater of each element and zero. */
  public T relu() {
    return apply(Registry.RELU, Args.NONE);
  }

  /** The sum along these axes, or without any along all. */
  public T sum(long... axes) {
    return apply(Registry.REDUCE_SUM, Args.NONE.ints(axes));
  }

  /** The mean along these axes, or without any along all. */
  public T mean(long... axes) {
    return apply(Registry.REDUCE_MEAN, Args.NONE.ints(axes));
  }

  /** The largest element along these axes, or without any along all. */
  public T max(long... axes) {
    return apply(Registry.REDUCE_MAX, Args.NONE.ints(axes));
  }

  /** The smallest element along these axes, or without any along all. */
  public T min(long... axes) {
    return apply(Registry.REDUCE_MIN, Args.NONE.ints(axes));
  }

  /** The Euclidean norm along these axes, or without any along all. */
  public T norm2(long... axes) {
    return apply(Registry.REDUCE_NORM2, Args.NONE.ints(axes));
  }

  /** The index of the largest element along these axes, or without any along all. */
  public T argMax(long... axes) {
    return apply(Registry.ARGMAX, Args.NONE.ints(axes));
  }

  /** The index of the smallest element along these axes, or without any along all. */
  public T argMin(long... axes) {
    return apply(Registry.ARGMIN, Args.NONE.ints(axes));
  }

  /** The exponentials over their sum along an axis. */
  public T softmax(int axis) {
    return apply(Registry.SOFTMAX, Args.NONE.ints(axis));
  }

  /** Converted to another type. Floats truncate and saturate into integers, and integers wrap. */
  public T cast(DataType type) {
    return apply(Registry.CAST, Args.NONE.ints(type.number()));
  }

  /** The same elements, read and refilled in c order. One size may be -1. */
  public abstract T reshape(long... shape);

  /** Axis i of the result is axis {@code axes[i]} of this. */
  public abstract T permute(long... axes);

  /** The axes reversed. */
  public abstract T transpose();
}
