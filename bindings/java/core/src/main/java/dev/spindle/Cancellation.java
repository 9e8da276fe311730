package dev.spindle;

import java.lang.ref.Reference;

/** Lets any thread stop the runs that were {@linkplain RunOptions#cancellation given it}. It needs no closing. */
public final class Cancellation {
  private final Handle handle;
  private volatile boolean cancelled;

  /** Not yet cancelled. */
  public Cancellation() {
    try (Message message = Message.take()) {
      handle = new Handle(this, "cancellation", message.send(Command.NEW_CANCELLATION).integer());
    }
  }

  /** Those runs, and all later ones with it, throw {@link SpindleException.Cancelled} at their next step. */
  public void cancel() {
    try (Message message = Message.take()) {
      writeTo(message).send(Command.CANCEL);
    }
    cancelled = true;
  }

  /** Whether {@link #cancel()} was called. */
  public boolean isCancelled() {
    return cancelled;
  }

  Message writeTo(Message message) {
    message.putHandle(handle);
    Reference.reachabilityFence(this);
    return message;
  }
}
