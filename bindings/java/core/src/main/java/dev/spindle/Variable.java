package dev.spindle;

import java.util.List;

/** A value of a {@link Graph}: an input, a constant or a node's result. Its maths add nodes to that graph. */
public final class Variable extends Maths<Variable> {
  private final Graph graph;
  private final long id;

  Variable(Graph graph, long id) {
    this.graph = graph;
    this.id = id;
  }

  /** The graph that holds it. */
  public Graph graph() {
    return graph;
  }

  /** The name that it was given, or else one that the graph made up. */
  public String name() {
    return graph.nameOf(id);
  }

  /** The same value under a name, by which {@link ModelOptions#outputs} and {@link Graph#find} know it. */
  public Variable named(String name) {
    return graph.node(Registry.IDENTITY, Args.NONE, List.of(name), this).get(0);
  }

  @Override
  public Variable reshape(long... shape) {
    return graph.reshape(this, shape);
  }

  @Override
  public Variable permute(long... axes) {
    return graph.permute(this, axes);
  }

  @Override
  public Variable transpose() {
    return graph.transpose(this);
  }

  long id() {
    return id;
  }

  @Override
  Variable apply(Op op, Args args) {
    return graph.node(op, args, 1, this).get(0);
  }

  @Override
  Variable apply(Op op, Variable other) {
    return (other.graph.liesIn(graph) ? other.graph : graph).node(op, Args.NONE, 1, this, other).get(0);
  }

  @Override
  Variable scalar(double value) {
    return graph.castLike(graph.constant(NDArray.scalar(DataType.FLOAT64, value)), this);
  }
}
