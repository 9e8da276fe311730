package dev.spindle;

/** A failure in the engine. The message names the place, the rule and the values; the subclass tells the kind. */
public class SpindleException extends RuntimeException {
  private static final long serialVersionUID = 1L;

  SpindleException(String message) {
    super(message);
  }

  /** By the numbers of the C API's spindle_status. */
  static SpindleException of(int status, String message) {
    return switch (status) {
      case 1 -> new BadArgument(message);
      case 2 -> new BadShape(message);
      case 3 -> new BadType(message);
      case 4 -> new BadFile(message);
      case 5 -> new Unsupported(message);
      case 6 -> new OutOfMemory(message);
      case 7 -> new Cancelled(message);
      case 9 -> new DeviceFailure(message);
      default -> new SpindleException(message);
    };
  }

  /** An argument, a name or an index is wrong. */
  public static final class BadArgument extends SpindleException {
    private static final long serialVersionUID = 1L;

    BadArgument(String message) {
      super(message);
    }
  }

  /** Shapes do not fit. */
  public static final class BadShape extends SpindleException {
    private static final long serialVersionUID = 1L;

    BadShape(String message) {
      super(message);
    }
  }

  /** An element type does not fit. */
  public static final class BadType extends SpindleException {
    private static final long serialVersionUID = 1L;

    BadType(String message) {
      super(message);
    }
  }

  /** A file cannot be read or written, or is damaged. */
  public static final class BadFile extends SpindleException {
    private static final long serialVersionUID = 1L;

    BadFile(String message) {
      super(message);
    }
  }

  /** The input is valid, but Spindle cannot run it. */
  public static final class Unsupported extends SpindleException {
    private static final long serialVersionUID = 1L;

    Unsupported(String message) {
      super(message);
    }
  }

  /** The system refused native memory. The JVM is not harmed. */
  public static final class OutOfMemory extends SpindleException {
    private static final long serialVersionUID = 1L;

    OutOfMemory(String message) {
      super(message);
    }
  }

  /** A run was cancelled, or passed its timeout. The model stays usable. */
  public static final class Cancelled extends SpindleException {
    private static final long serialVersionUID = 1L;

    Cancelled(String message) {
      super(message);
    }
  }

  /** A GPU is missing or was lost. The CPU still works. */
  public static final class DeviceFailure extends SpindleException {
    private static final long serialVersionUID = 1L;

    DeviceFailure(String message) {
      super(message);
    }
  }
}
