package dev.spindle;

import java.util.List;
import java.util.TreeMap;

/** How a {@link Trainer} works. It is immutable, and each method gives a changed copy. The formulas are PyTorch's. */
public final class TrainerOptions {
  /** Adam with a learning rate of 0.001, on all variables. */
  public static final TrainerOptions DEFAULT = new TrainerOptions(new TreeMap<>());

  private final TreeMap<String, List<String>> settings;

  private TrainerOptions(TreeMap<String, List<String>> settings) {
    this.settings = settings;
  }

  /** Stochastic gradient descent. The momentum may be 0. */
  public static TrainerOptions sgd(double learningRate, double momentum) {
    return of("sgd", learningRate).set("momentum", Double.toString(momentum));
  }

  /** The same with Nesterov's momentum. */
  public static TrainerOptions nesterov(double learningRate, double momentum) {
    return sgd(learningRate, momentum).set("optimizer", "nesterov");
  }

  /** Adam, with betas of 0.9 and 0.999. */
  public static TrainerOptions adam(double learningRate) {
    return of("adam", learningRate);
  }

  /** Adam that also shrinks the weights, by the decay times the learning rate in each step. */
  public static TrainerOptions adamW(double learningRate, double weightDecay) {
    return of("adamw", learningRate).weightDecay(weightDecay);
  }

  private static TrainerOptions of(String optimizer, double learningRate) {
    return DEFAULT.set("optimizer", optimizer).set("learning_rate", Double.toString(learningRate));
  }

  /** Sets any option of the C API by its key, with several values if it is a list. The trainer checks both. */
  public TrainerOptions set(String key, String... values) {
    TreeMap<String, List<String>> changed = new TreeMap<>(settings);
    changed.put(key, List.of(values));
    return new TrainerOptions(changed);
  }

  /** The name of the value whose sum is minimised, if it is not "loss". */
  public TrainerOptions loss(String name) {
    return set("loss", name);
  }

  /** Apart from AdamW, the optimisers add this times the weights to the gradient. */
  public TrainerOptions weightDecay(double decay) {
    return set("weight_decay", Double.toString(decay));
  }

  /** Gradients whose joint Euclidean norm is larger are scaled down to this. */
  public TrainerOptions maxGradientNorm(double norm) {
    return set("max_gradient_norm", Double.toString(norm));
  }

  /** The only variables to train. A name that ends in * stands for all that begin so. */
  public TrainerOptions trainable(String... names) {
    return set("trainable", names);
  }

  /** Variables to leave as they are, named in the same way. */
  public TrainerOptions frozen(String... names) {
    return set("frozen", names);
  }

  /** Decides dropout, the random ops and the shuffling. */
  public TrainerOptions seed(long seed) {
    return set("seed", Long.toString(seed));
  }

  /** With false, dropout layers pass their input on, as in inference. */
  public TrainerOptions dropout(boolean drops) {
    return set("dropout", Boolean.toString(drops));
  }

  /** With false, batch norms keep to their stored statistics. */
  public TrainerOptions batchStatistics(boolean fromBatch) {
    return set("batch_statistics", Boolean.toString(fromBatch));
  }

  /** The most threads that a step uses. Results do not depend on it. */
  public TrainerOptions threads(int count) {
    return set("threads", Integer.toString(count));
  }

  Message writeTo(Message message) {
    return message.putSettings(settings);
  }

  @Override
  public String toString() {
    return settings.toString();
  }
}
