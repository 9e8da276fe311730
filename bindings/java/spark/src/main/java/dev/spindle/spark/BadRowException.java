package dev.spindle.spark;

/** The model cannot take a row. The message gives its place, its id if there is an id column, and the reason. */
public final class BadRowException extends RuntimeException {
  private static final long serialVersionUID = 1L;

  BadRowException(String message, Throwable cause) {
    super(message, cause);
  }
}
