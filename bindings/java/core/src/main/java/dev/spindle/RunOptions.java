package dev.spindle;

import java.time.Duration;
import java.util.HashMap;
import java.util.Map;
import java.util.Objects;

/** How one run goes. It is immutable, each method gives a changed copy, and it may be used again. */
public final class RunOptions {
  /** New outputs, and no end but the model's own. */
  public static final RunOptions DEFAULT = new RunOptions(null, -1, Map.of());

  private final Cancellation cancellation;
  private final double timeoutSeconds;
  private final Map<String, NDArray> outputs;

  private RunOptions(Cancellation cancellation, double timeoutSeconds, Map<String, NDArray> outputs) {
    this.cancellation = cancellation;
    this.timeoutSeconds = timeoutSeconds;
    this.outputs = outputs;
  }

  /** Lets another thread stop the run. */
  public RunOptions cancellation(Cancellation token) {
    return new RunOptions(Objects.requireNonNull(token), timeoutSeconds, outputs);
  }

  /** The run throws {@link SpindleException.Cancelled} at its first step after this time. */
  public RunOptions timeout(Duration limit) {
    return new RunOptions(cancellation, Math.max(limit.getSeconds() + limit.getNano() / 1e9, 0), outputs);
  }

  /**
   * Has the run fill and return this array, which has the result's type and shape. Kernels write straight into a direct
   * one in c order.
   */
  public RunOptions output(String name, NDArray array) {
    Map<String, NDArray> changed = new HashMap<>(outputs);
    changed.put(name, array);
    return new RunOptions(cancellation, timeoutSeconds, Map.copyOf(changed));
  }

  Map<String, NDArray> outputs() {
    return outputs;
  }

  Message writeTo(Message message) {
    return (cancellation == null ? message.put(0) : cancellation.writeTo(message)).putReal(timeoutSeconds);
  }
}
