package dev.spindle;

import java.util.Arrays;

/** The types of elements. Those that Java lacks are held in the primitive of their size, one byte at least. */
public enum DataType {
  /** True or false. */
  BOOL(1, 1),
  /** IEEE half precision. */
  FLOAT16(3, 2),
  /** Java's {@code float}. */
  FLOAT32(5, 4),
  /** Java's {@code double}. */
  FLOAT64(6, 8),
  /** Java's {@code byte}. */
  INT8(7, 1),
  /** Java's {@code short}. */
  INT16(8, 2),
  /** Java's {@code int}. */
  INT32(9, 4),
  /** Java's {@code long}. */
  INT64(10, 8),
  /** 0 to 255. */
  UINT8(11, 1),
  /** 0 to 65,535. */
  UINT16(12, 2),
  /** 0 to 2^32 - 1. */
  UINT32(13, 4),
  /** 0 to 2^64 - 1. */
  UINT64(14, 8),
  /** The upper half of a {@code float}. */
  BFLOAT16(17, 2),
  /** Text. */
  STRING(50, 0),
  /** An 8-bit float without infinities. */
  FLOAT8_E4M3FN(60, 1),
  /** The same without negative zero. */
  FLOAT8_E4M3FNUZ(61, 1),
  /** An 8-bit float with a wider range. */
  FLOAT8_E5M2(62, 1),
  /** The same without infinities or negative zero. */
  FLOAT8_E5M2FNUZ(63, 1),
  /** A power of two. */
  FLOAT8_E8M0(64, 1),
  /** A 4-bit float. */
  FLOAT4_E2M1(65, 1),
  /** -8 to 7. */
  INT4(66, 1),
  /** 0 to 15. */
  UINT4(67, 1),
  /** -2 to 1. */
  INT2(68, 1),
  /** 0 to 3. */
  UINT2(69, 1),
  /** A list of arrays; see {@link NDArray#items()}. */
  SEQUENCE(80, 0),
  /** An optional without a value. An optional that has one is just that value. */
  NONE(81, 0);

  private static final DataType[] BY_NUMBER = new DataType[256];

  static {
    for (DataType type : values()) {
      BY_NUMBER[type.number] = type;
    }
  }

  private final int number;
  private final int bytes;

  DataType(int number, int bytes) {
    this.number = number;
    this.bytes = bytes;
  }

  /** The type's number in model files and in ops' integer arguments. */
  public int number() {
    return number;
  }

  /** The size of an element; 0 for strings, sequences and none. */
  public int bytes() {
    return bytes;
  }

  /** Null for 0. */
  static DataType ofNumber(long number) {
    return BY_NUMBER[(int) number];
  }

  /** The Java array that holds elements of this type. */
  Object newArray(int length) {
    return switch (bytes) {
      case 8 -> this == FLOAT64 ? new double[length] : new long[length];
      case 4 -> this == FLOAT32 ? new float[length] : new int[length];
      case 2 -> new short[length];
      case 1 -> new byte[length];
      default -> {
        if (this != STRING) {
          throw new SpindleException.BadType("a value of type " + this + " has no elements");
        }
        String[] strings = new String[length];
        Arrays.fill(strings, "");
        yield strings;
      }
    };
  }
}
