package dev.spindle;

import java.util.Map;

/**
 * Compares a graph's gradients with central differences. All floats are widened to f64 first, and the loss is a
 * weighted sum of all float outputs.
 *
 * @param step how far an element is moved each way
 * @param tolerance the bound on |gradient - difference| / max(1, |gradient|, |difference|)
 * @param maxElements how many elements of each source are tried at most
 */
public record GradCheck(double step, double tolerance, long maxElements) {
  /** A step and a tolerance of 1e-6, and 100 elements. */
  public static final GradCheck DEFAULT = new GradCheck(1e-6, 1e-6, 100);

  /**
   * The verdict, and the element that is furthest off.
   *
   * @param passed whether every element is within the tolerance
   * @param elements how many were tried
   * @param source the name of the array that holds the worst one
   * @param index its place there, in c order
   * @param gradient what autodiff gives for it
   * @param difference what the central difference gives
   * @param error the figure that the tolerance bounds
   */
  public record Result(
      boolean passed, long elements, String source, long index, double gradient, double difference, double error) {}

  /** Checks these inputs and constants. None means every float input that is given, and every variable. */
  public Result run(Graph graph, Map<String, NDArray> inputs, String... sources) {
    graph.checkIsWhole();
    return graph.call(message -> {
      message.putReal(step).putReal(tolerance).put(maxElements).putNamed(inputs).putTexts(sources);
      Message reply = message.send(Command.CHECK_GRADIENTS);
      return new Result(
          reply.flag(), reply.integer(), reply.text(), reply.integer(), reply.real(), reply.real(), reply.real());
    });
  }
}
