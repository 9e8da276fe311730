package dev.spindle;

import java.nio.file.Path;

/**
 * The Vulkan device, which needs the spindle-vulkan jar on the class path. Each method starts it if need be.
 *
 * <p>The pipeline cache is kept on disk unasked. The methods here serve to ship one, or to keep it elsewhere.
 */
public final class Vulkan {
  private Vulkan() {}

  /** Whether models can run on it. */
  public static boolean isAvailable() {
    try (Message message = Message.take()) {
      return message.send(Command.DESCRIBE_VULKAN).flag();
    }
  }

  /** The device's name and features, or "missing: " and the reason. */
  public static String describe() {
    try (Message message = Message.take()) {
      message.send(Command.DESCRIBE_VULKAN).flag();
      return message.text();
    }
  }

  /** How many of the pipelines that were needed so far were not in the cache. */
  public static long pipelinesCompiled() {
    try (Message message = Message.take()) {
      return message.send(Command.COUNT_PIPELINES).integer();
    }
  }

  /** All that the cache holds. */
  public static byte[] exportPipelineCache() {
    try (Message message = Message.take()) {
      return message.send(Command.EXPORT_PIPELINES).array().toByteArray();
    }
  }

  /** Adds to the cache. False, with nothing added, if the bytes are damaged or from another device, driver or build. */
  public static boolean importPipelineCache(byte[] bytes) {
    try (Message message = Message.take()) {
      return message.putInput(NDArray.of(bytes)).send(Command.IMPORT_PIPELINES).flag();
    }
  }

  /** Exports to a file, which is replaced in one step. */
  public static void savePipelineCache(Path path) {
    try (Message message = Message.take()) {
      message.putPath(path).send(Command.SAVE_PIPELINES);
    }
  }

  /** Imports from a file. False for a missing one too. */
  public static boolean loadPipelineCache(Path path) {
    try (Message message = Message.take()) {
      return message.putPath(path).send(Command.LOAD_PIPELINES).flag();
    }
  }
}
