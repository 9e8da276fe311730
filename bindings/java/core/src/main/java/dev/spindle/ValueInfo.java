package dev.spindle;

import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.stream.Collectors;

/**
 * An input or an output of a model.
 *
 * @param name its name in the graph
 * @param dataType the elements' type; null for an output whose type is not known before a run
 * @param axes null if even the rank is free
 * @param isSequence whether the value is a list of such arrays
 * @param isOptional whether the value may be {@link NDArray#none()}
 * @param hasDefault whether the input may be left out of a run
 */
public record ValueInfo(
    String name, DataType dataType, List<Axis> axes, boolean isSequence, boolean isOptional, boolean hasDefault) {

  /**
   * One axis.
   *
   * @param size -1 if it is free
   * @param name that of a free axis; it may be empty
   */
  public record Axis(long size, String name) {
    @Override
    public String toString() {
      return size >= 0 ? Long.toString(size) : name.isEmpty() ? "?" : name;
    }
  }

  /** Copies the axes. */
  public ValueInfo {
    Objects.requireNonNull(name, "name");
    axes = axes == null ? null : List.copyOf(axes);
  }

  /** A plain array, whose free axes have the size -1. */
  public static ValueInfo of(String name, DataType type, long... shape) {
    List<Axis> axes = new ArrayList<>();
    for (long size : shape) {
      axes.add(new Axis(size, ""));
    }
    return new ValueInfo(name, type, axes, false, false, false);
  }

  /** The axes' sizes, with -1 for each free one; null if even the rank is free. */
  public long[] shape() {
    return axes == null ? null : axes.stream().mapToLong(Axis::size).toArray();
  }

  /** Such as "input_ids: INT64[batch,128]". */
  @Override
  public String toString() {
    String sizes = axes == null ? "..." : axes.stream().map(Axis::toString).collect(Collectors.joining(","));
    return name + ": " + (isOptional ? "optional " : "") + (isSequence ? "sequence of " : "")
        + (dataType == null ? "?" : dataType) + "[" + sizes + "]";
  }

  static ValueInfo read(Message message) {
    String name = message.text();
    DataType type = DataType.ofNumber(message.integer());
    boolean isSequence = message.flag();
    boolean isOptional = message.flag();
    boolean hasDefault = message.flag();
    long rank = message.integer();
    List<Axis> axes = new ArrayList<>();
    while (axes.size() < rank) {
      axes.add(new Axis(message.integer(), message.text()));
    }
    return new ValueInfo(name, type, rank < 0 ? null : axes, isSequence, isOptional, hasDefault);
  }

  Message writeTo(Message message) {
    message.putText(name).put(dataType.number()).putFlag(isSequence).putFlag(isOptional);
    if (axes == null) {
      return message.put(-1);
    }
    message.put(axes.size());
    axes.forEach(axis -> message.put(axis.size()).putText(axis.name()));
    return message;
  }
}
