package dev.spindle;

import java.nio.Buffer;
import java.nio.ByteBuffer;

/** The native methods, which jni/library.cpp defines. {@link Library#load()} must come first. */
final class Native {
  private Native() {}

  static native String version();

  /** 0 if there is none. */
  static native long findCommand(String name);

  /** See {@link Message}. */
  static native Object[] call(
      long command, long[] words, int count, Object[] references, long payload, int used, int capacity);

  /** That of element 0 of a direct buffer. */
  static native long address(Buffer buffer);

  /** The buffer does not keep the memory alive. */
  static native ByteBuffer bytesAt(long address, int count);

  /** Reads a field of the JDK's; null if this JDK has none of that name. */
  static native Object field(Buffer buffer, String name, String signature);
}
