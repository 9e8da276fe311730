package dev.spindle.spark;

import dev.spindle.DataType;
import dev.spindle.NDArray;
import dev.spindle.ValueInfo;
import java.lang.reflect.Array;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.stream.LongStream;
import org.apache.spark.ml.linalg.SQLDataTypes;
import org.apache.spark.ml.linalg.Vector;
import org.apache.spark.sql.types.ArrayType;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.NumericType;

/** Turns a DataFrame's cells into arrays without the batch axis, and back. */
final class Cells {
  private Cells() {}

  /** Throws unless a column of this type can feed the input. */
  static void check(String column, org.apache.spark.sql.types.DataType given, ValueInfo input) {
    org.apache.spark.sql.types.DataType element = given;
    while (element instanceof ArrayType array) {
      element = array.elementType();
    }
    boolean fits = input.dataType() == DataType.STRING ? element.equals(DataTypes.StringType)
        : element instanceof NumericType || element.equals(DataTypes.BooleanType)
        || element.equals(SQLDataTypes.VectorType());
    if (!fits || input.isSequence()) {
      throw new IllegalArgumentException("column '" + column + "' is " + given.simpleString() + ", which cannot feed "
          + input);
    }
  }

  /** A scalar for an output with only the batch axis, and one level of arrays for each further axis. */
  static org.apache.spark.sql.types.DataType columnType(ValueInfo output) {
    if (output.isSequence() || output.axes().isEmpty()) {
      throw new IllegalArgumentException("the output " + output + " has no batch axis");
    }
    org.apache.spark.sql.types.DataType type = switch (held(output.dataType())) {
      case STRING -> DataTypes.StringType;
      case BOOL -> DataTypes.BooleanType;
      case INT32 -> DataTypes.IntegerType;
      case INT64 -> DataTypes.LongType;
      case FLOAT64 -> DataTypes.DoubleType;
      default -> DataTypes.FloatType;
    };
    for (int axis = 1; axis < output.axes().size(); axis++) {
      type = DataTypes.createArrayType(type, false);
    }
    return type;
  }

  /** The type that stands for this one in Spark. */
  private static DataType held(DataType type) {
    return switch (type) {
      case STRING, BOOL, FLOAT64 -> type;
      case INT64, UINT64, UINT32 -> DataType.INT64;
      case INT32, INT16, UINT16, INT8, UINT8, INT4, UINT4, INT2, UINT2 -> DataType.INT32;
      default -> DataType.FLOAT32;
    };
  }

  static Object toCell(NDArray values) {
    if (values.rank() > 1) {
      return LongStream.range(0, values.size(0)).mapToObj(i -> toCell(values.select(0, i))).toArray();
    }
    Object flat = switch (held(values.dataType())) {
      case STRING -> values.toStringArray();
      case BOOL -> values.toBooleanArray();
      case INT32 -> values.toIntArray();
      case INT64 -> values.toLongArray();
      case FLOAT64 -> values.toDoubleArray();
      default -> values.toFloatArray();
    };
    return values.rank() == 0 ? Array.get(flat, 0) : flat;
  }

  /** A scalar or a flat list takes the input's shape, if that has at most one free axis past the batch. */
  static NDArray toArray(Object cell, ValueInfo input) {
    List<Long> sizes = new ArrayList<>();
    NDArray flat;
    if (cell instanceof Vector vector) {
      flat = NDArray.of(vector.toArray());
      sizes.add(flat.length());
    } else {
      List<Object> leaves = new ArrayList<>();
      collect(cell, 0, sizes, leaves);
      flat = flatten(leaves, held(input.dataType()));
    }
    long[] shape = sizes.stream().mapToLong(size -> size).toArray();
    long[] declared = input.shape();
    if (shape.length <= 1 && declared != null && declared.length > 0) {
      shape = Arrays.copyOfRange(declared, 1, declared.length);
    }
    return (flat.dataType() == input.dataType() ? flat : flat.cast(input.dataType())).reshape(shape);
  }

  private static void collect(Object value, int depth, List<Long> sizes, List<Object> leaves) {
    if (value == null) {
      throw new IllegalArgumentException(depth == 0 ? "it is null" : "it holds a null");
    }
    if (!(value instanceof scala.collection.Seq<?> || value instanceof Vector)) {
      leaves.add(value);
      return;
    }
    long size = value instanceof Vector vector ? vector.size() : ((scala.collection.Seq<?>) value).size();
    if (sizes.size() == depth) {
      sizes.add(size);
    } else if (sizes.get(depth) != size) {
      throw new IllegalArgumentException("it holds lists of length " + sizes.get(depth) + " and " + size);
    }
    if (value instanceof Vector vector) {
      Arrays.stream(vector.toArray()).forEach(leaves::add);
      return;
    }
    for (scala.collection.Iterator<?> items = ((scala.collection.Seq<?>) value).iterator(); items.hasNext(); ) {
      collect(items.next(), depth + 1, sizes, leaves);
    }
  }

  private static NDArray flatten(List<Object> leaves, DataType type) {
    return switch (type) {
      case STRING -> NDArray.of(leaves.toArray(new String[0]));
      case INT32, INT64 -> NDArray.of(leaves.stream().mapToLong(leaf -> wholeNumber(number(leaf), type)).toArray());
      default -> NDArray.of(leaves.stream().mapToDouble(leaf -> number(leaf).doubleValue()).toArray());
    };
  }

  private static Number number(Object leaf) {
    return leaf instanceof Boolean flag ? (Number) (flag ? 1 : 0) : (Number) leaf;
  }

  private static long wholeNumber(Number number, DataType type) {
    long value = number.longValue();
    if (number.doubleValue() != value || type == DataType.INT32 && value != (int) value) {
      throw new IllegalArgumentException(number + " is no value of type " + type);
    }
    return value;
  }
}
