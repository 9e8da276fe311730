package dev.spindle;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.function.IntToLongFunction;

/**
 * An op's positional arguments: one list for each kind, as its {@linkplain Op#summary() summary} gives them. It is
 * immutable, and each method gives a copy with more values: {@code Args.NONE.ints(1).bools(true)}.
 */
public final class Args {
  private static final long[] EMPTY = {};

  /** No arguments. */
  public static final Args NONE = new Args(EMPTY, EMPTY, EMPTY, EMPTY, List.of());

  // Each value as the word that is sent.
  private final long[] ints;
  private final long[] floats;
  private final long[] bools;
  private final long[] types;
  private final List<String> strings;

  private Args(long[] ints, long[] floats, long[] bools, long[] types, List<String> strings) {
    this.ints = ints;
    this.floats = floats;
    this.bools = bools;
    this.types = types;
    this.strings = strings;
  }

  /** Adds to the "I" list. */
  public Args ints(long... values) {
    long[] all = Arrays.copyOf(ints, ints.length + values.length);
    System.arraycopy(values, 0, all, ints.length, values.length);
    return new Args(all, floats, bools, types, strings);
  }

  /** Adds to the "T" list. */
  public Args floats(double... values) {
    long[] all = extend(floats, values.length, i -> Double.doubleToRawLongBits(values[i]));
    return new Args(ints, all, bools, types, strings);
  }

  /** Adds to the "B" list. */
  public Args bools(boolean... values) {
    return new Args(ints, floats, extend(bools, values.length, i -> values[i] ? 1 : 0), types, strings);
  }

  /** Adds to the "D" list. */
  public Args types(DataType... values) {
    return new Args(ints, floats, bools, extend(types, values.length, i -> values[i].number()), strings);
  }

  /** Adds to the "S" list. */
  public Args strings(String... values) {
    List<String> all = new ArrayList<>(strings);
    all.addAll(List.of(values));
    return new Args(ints, floats, bools, types, all);
  }

  private static long[] extend(long[] words, int count, IntToLongFunction word) {
    long[] all = Arrays.copyOf(words, words.length + count);
    for (int i = 0; i < count; i++) {
      all[words.length + i] = word.applyAsLong(i);
    }
    return all;
  }

  void writeTo(Message message) {
    message.putIntegers(ints).putIntegers(floats).putIntegers(bools).putIntegers(types).put(strings.size());
    for (int i = 0; i < strings.size(); i++) {
      message.putText(strings.get(i));
    }
  }
}
