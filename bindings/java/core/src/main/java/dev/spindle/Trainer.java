package dev.spindle;

import java.lang.ref.Reference;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import java.util.function.Predicate;

/**
 * Trains a copy of a graph's variables.
 *
 * <pre>{@code
 * graph.loss("loss", Loss.CROSS_ENTROPY, scores, graph.input("labels", DataType.INT64, -1));
 * try (Trainer trainer = new Trainer(graph, TrainerOptions.adam(1e-3))) {
 *   trainer.fit(Map.of("x", rows, "labels", labels), 10, 32);
 *   trainer.save(Path.of("model.sdfb"));
 * }
 * }</pre>
 *
 * <p>The same graph, options and data give the same bits on any number of threads. Threads that share a trainer take
 * turns, one step at a time. It holds native memory, so close it.
 */
public final class Trainer implements AutoCloseable {
  private final Handle handle;
  private final Object lock = new Object();

  /**
   * How far a fit has come.
   *
   * @param epoch counted from 0, over the trainer's whole life
   * @param batch the batches of this epoch that are done
   * @param batches all of this epoch's batches
   * @param loss that of the last batch
   * @param meanLoss the mean over this epoch's rows so far
   */
  public record Progress(long epoch, long batch, long batches, double loss, double meanLoss) {
    /** Whether the batch was the epoch's last. */
    public boolean endsEpoch() {
      return batch == batches;
    }
  }

  private record Status(long steps, long epochs, double learningRate, List<String> variables) {}

  /** Starts from the graph as it is now, which may then be closed. */
  public Trainer(Graph graph, TrainerOptions options) {
    this(graph, options, Command.NEW_TRAINER);
  }

  private Trainer(Graph graph, TrainerOptions options, Command command) {
    graph.checkIsWhole();
    Handle.makeRoom();
    handle = new Handle(this, "trainer", graph.call(message -> options.writeTo(message).send(command).integer()));
  }

  /** Continues from a {@linkplain #saveCheckpoint checkpoint}, with the options that it holds. */
  public static Trainer resume(Path checkpoint) {
    return resume(checkpoint, 0);
  }

  /** The same on at most this many threads. */
  public static Trainer resume(Path checkpoint, int threads) {
    try (Graph graph = Graph.load(checkpoint)) {
      return new Trainer(graph, TrainerOptions.DEFAULT.threads(threads), Command.RESUME_TRAINER);
    }
  }

  /** One update. Gives the loss before it. A failure, such as a gradient that is not finite, changes nothing. */
  public double step(Map<String, NDArray> batch) {
    return call(message -> message.putNamed(batch).send(Command.TRAIN_STEP).real());
  }

  /** Steps through shuffled arrays that have one row per example. Gives the last epoch's mean loss. */
  public double fit(Map<String, NDArray> data, long epochs, long batchSize) {
    return fit(data, epochs, batchSize, true, progress -> true);
  }

  /**
   * The same with a function that is called after each batch, and may use the trainer. False stops the fit, and so does
   * an interrupt, with {@link SpindleException.Cancelled}. An epoch that an earlier fit left unfinished is continued,
   * and counts as one.
   */
  public double fit(
      Map<String, NDArray> data, long epochs, long batchSize, boolean shuffle, Predicate<Progress> progress) {
    if (epochs < 0) {
      throw new SpindleException.BadArgument("the epochs must be 0 or more, not " + epochs);
    }
    if (epochs == 0) {
      return 0;
    }
    Handle rows;
    try (Message message = Message.take()) {
      rows = new Handle(data, "data", message.putNamed(data).send(Command.KEEP_DATA).integer());
    }
    try {
      for (long left = epochs;;) {
        if (Thread.currentThread().isInterrupted()) {
          throw new SpindleException.Cancelled("the fit was interrupted");
        }
        Progress now = call(message -> {
          Message reply = message.putHandle(rows).put(batchSize).putFlag(shuffle).send(Command.FIT_BATCH);
          return new Progress(reply.integer(), reply.integer(), reply.integer(), reply.real(), reply.real());
        });
        left -= now.endsEpoch() ? 1 : 0;
        if (!progress.test(now) || left == 0) {
          return now.meanLoss();
        }
      }
    } finally {
      rows.close();
      Reference.reachabilityFence(data);
    }
  }

  /** For the next steps. */
  public void setLearningRate(double rate) {
    call(message -> message.putReal(rate).send(Command.SET_LEARNING_RATE));
  }

  /** As it was last set. */
  public double learningRate() {
    return status(false).learningRate();
  }

  /** The steps that have been taken. */
  public long steps() {
    return status(false).steps();
  }

  /** The epochs that fits have finished. */
  public long epochs() {
    return status(false).epochs();
  }

  /** Those that are not frozen, and that a gradient reaches. */
  public List<String> trainedVariables() {
    return status(true).variables();
  }

  private Status status(boolean withNames) {
    return call(message -> {
      Message reply = message.putFlag(withNames).send(Command.DESCRIBE_TRAINER);
      return new Status(reply.integer(), reply.integer(), reply.real(), withNames ? reply.list(Message::text) : null);
    });
  }

  /** A copy of a variable as it is now. */
  public NDArray variable(String name) {
    return call(message -> message.putText(name).putFlag(false).send(Command.READ_VARIABLE).array());
  }

  /** A copy of a variable's gradient in the last step. */
  public NDArray gradient(String name) {
    return call(message -> message.putText(name).putFlag(true).send(Command.READ_VARIABLE).array());
  }

  /**
   * The graph for inference, with the variables as they are now and only what these outputs need. None means the
   * graph's own, apart from the loss. It is the caller's to close.
   */
  public Graph graph(String... outputs) {
    Handle.makeRoom();
    return call(message -> new Graph(null, message.putTexts(outputs).send(Command.TRAINED_GRAPH).integer()));
  }

  /** Compiles that graph. */
  public Model model(String... outputs) {
    try (Graph graph = graph(outputs)) {
      return graph.compile();
    }
  }

  /** Writes that graph as an .sdfb file. */
  public void save(Path path, String... outputs) {
    try (Graph graph = graph(outputs)) {
      graph.save(path);
    }
  }

  /** Writes an .sdfb file with everything that {@link #resume} needs. A failure leaves the old file. */
  public void saveCheckpoint(Path path) {
    call(message -> message.putPath(path).send(Command.CHECKPOINT));
  }

  /** Later calls throw IllegalStateException. Closing again does nothing. */
  @Override
  public void close() {
    handle.close();
  }

  /** The message starts with this trainer. */
  private <T> T call(Function<Message, T> exchange) {
    synchronized (lock) {
      try (Message message = Message.take()) {
        return exchange.apply(message.putHandle(handle));
      } finally {
        Reference.reachabilityFence(this);
      }
    }
  }
}
