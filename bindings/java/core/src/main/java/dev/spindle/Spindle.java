package dev.spindle;

import java.util.Map;

/** Facts about the engine in this class loader. */
public final class Spindle {
  private Spindle() {}

  /** Such as "0.1.0". */
  public static String version() {
    return Registry.VERSION;
  }

  /** The best instruction set that kernels may use, such as "avx2". */
  public static String instructionSet() {
    try (Message message = Message.take()) {
      return message.send(Command.DESCRIBE_PROCESSOR).text();
    }
  }

  /** How many threads a run uses by default: {@code SPINDLE_THREADS}, or the CPUs that the process may use. */
  public static int threads() {
    try (Message message = Message.take()) {
      message.send(Command.DESCRIBE_PROCESSOR).text();
      return (int) message.integer();
    }
  }

  /** The helpers, in the order in which they are asked. Each maps to its version, or to "missing: " and the reason. */
  public static Map<String, String> helpers() {
    return Library.load();
  }

  /** Frees the blocks that large heap arrays are copied through. Up to 128 MiB of them are kept for later calls. */
  public static void releaseSpareMemory() {
    try (Message message = Message.take()) {
      message.send(Command.RELEASE_STAGING);
    }
  }

  /** The native memory that models, graphs, running calls and spare blocks hold now. Mapped files do not count. */
  public static long nativeBytes() {
    Handle.closeForgotten();
    try (Message message = Message.take()) {
      return message.send(Command.ALLOCATED_BYTES).integer();
    }
  }

  /**
   * Makes what would take {@link #nativeBytes} past the limit fail, and gives the limit that held before. It starts as
   * {@code SPINDLE_MAX_MEMORY_MB}, or else as the memory of the machine or its container.
   */
  public static long limitNativeBytes(long bytes) {
    try (Message message = Message.take()) {
      return message.put(bytes).send(Command.SET_MEMORY_LIMIT).integer();
    }
  }
}
