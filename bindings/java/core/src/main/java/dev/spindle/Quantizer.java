package dev.spindle;

import java.lang.ref.Reference;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.Consumer;

/**
 * Gives each layer of an f32 graph the fastest precision that keeps its outputs within an error.
 *
 * <pre>{@code
 * try (Graph graph = Graph.load(Path.of("model.onnx"));
 *     Quantizer.Result result = Quantizer.DEFAULT.maxError(0.02).run(graph, Path.of("samples"))) {
 *   result.graph().save(Path.of("small.sdfb"));
 * }
 * }</pre>
 *
 * <p>It is immutable, each setting gives a changed copy, and it may be used again.
 */
public final class Quantizer {
  /** An error of 0.01. */
  public static final Quantizer DEFAULT = new Quantizer(0.01, 0, progress -> { }, null);

  private final double maxError;
  private final int threads;
  private final Consumer<Progress> listener;
  private final Cancellation cancellation;

  /**
   * How far the work has come.
   *
   * @param phase such as "choosing precisions"
   * @param done the phase's steps that are done
   * @param total all of its steps
   */
  public record Progress(String phase, long done, long total) {}

  /**
   * A convolution, or a matmul by a constant matrix.
   *
   * @param name that of its node
   * @param precision "int8", "bf16" or "f32"
   * @param sensitivity the outputs' error with this layer alone at its fastest precision
   */
  public record Layer(String name, String precision, double sensitivity) {}

  /**
   * Closing it closes the graph.
   *
   * @param graph to compile or to save
   * @param error on the samples that were not calibrated on
   * @param speedUp over f32, timed on one sample
   * @param layers those outside any subgraph
   */
  public record Result(Graph graph, double error, double speedUp, List<Layer> layers) implements AutoCloseable {
    @Override
    public void close() {
      graph.close();
    }
  }

  private Quantizer(double maxError, int threads, Consumer<Progress> listener, Cancellation cancellation) {
    this.maxError = maxError;
    this.threads = threads;
    this.listener = listener;
    this.cancellation = cancellation;
  }

  /** The relative L2 error that each float output may have. Of any other output, that share of elements may differ. */
  public Quantizer maxError(double error) {
    return new Quantizer(error, threads, listener, cancellation);
  }

  /** Works on at most this many threads. */
  public Quantizer threads(int count) {
    return new Quantizer(maxError, count, listener, cancellation);
  }

  /** Called after each step, on the thread that called {@code run}. What it throws stops the work. */
  public Quantizer progress(Consumer<Progress> function) {
    return new Quantizer(maxError, threads, Objects.requireNonNull(function), cancellation);
  }

  /** Lets another thread stop the work with {@link SpindleException.Cancelled}, as an interrupt does too. */
  public Quantizer cancellation(Cancellation token) {
    return new Quantizer(maxError, threads, listener, Objects.requireNonNull(token));
  }

  /** Calibrates on the first, third and so on of the samples and judges on the others, so it needs two at least. */
  public Result run(Graph graph, List<Map<String, NDArray>> samples) {
    List<Map<String, NDArray>> given = List.copyOf(samples);
    return quantize(graph, message -> given.forEach(message.putFlag(false).put(given.size())::putNamed));
  }

  /** The same with the .npy and .pb files in and below a folder. */
  public Result run(Graph graph, Path folder) {
    return quantize(graph, message -> message.putFlag(true).putPath(folder));
  }

  private Result quantize(Graph graph, Consumer<Message> writeSamples) {
    graph.checkIsWhole();
    Handle.makeRoom();
    Handle work = new Handle(this, "quantizer", graph.call(message -> {
      message.putReal(maxError).put(threads);
      writeSamples.accept(cancellation == null ? message.put(0) : cancellation.writeTo(message));
      return message.send(Command.START_QUANTIZING).integer();
    }));
    try {
      for (Progress now = advance(work); now != null; now = advance(work)) {
        listener.accept(now);
      }
      try (Message message = Message.take()) {
        Message reply = message.putHandle(work).send(Command.FINISH_QUANTIZING);
        return new Result(new Graph(null, reply.integer()), reply.real(), reply.real(),
            reply.list(layer -> new Layer(layer.text(), layer.text(), layer.real())));
      }
    } finally {
      work.close();
      // The native work reads the cancellation until it is closed.
      Reference.reachabilityFence(this);
    }
  }

  /** Null once the work has ended. */
  private static Progress advance(Handle work) {
    if (Thread.currentThread().isInterrupted()) {
      throw new SpindleException.Cancelled("quantizing was interrupted");
    }
    try (Message message = Message.take()) {
      Message reply = message.putHandle(work).send(Command.ADVANCE_QUANTIZING);
      return reply.flag() ? new Progress(reply.text(), reply.integer(), reply.integer()) : null;
    }
  }
}
