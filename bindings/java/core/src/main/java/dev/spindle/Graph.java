package dev.spindle;

import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.lang.ref.Reference;
import java.nio.ByteBuffer;
import java.nio.file.FileSystems;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Function;
import java.util.function.ToIntFunction;

/**
 * Builds a model, or extends one from a file.
 *
 * <pre>{@code
 * try (Graph graph = new Graph()) {
 *   Variable x = graph.input("x", DataType.FLOAT32, -1, 3);
 *   graph.output("y", x.matmul(graph.constant(weights)).add(1).softmax(-1));
 *   Model model = graph.compile();
 * }
 * }</pre>
 *
 * <p>It holds native copies of its constants, so close it. Its models do not depend on it. Threads may share one.
 */
public final class Graph extends GraphOps implements AutoCloseable {
  private static final int CHUNK_BYTES = 256 << 10;
  private static final int MOST_OUTPUTS = 1 << 20;
  private static final long NO_VALUE = -1;

  private final Handle handle;
  /** Null unless this is a subgraph. */
  private final Graph parent;
  /** One for a graph and all of its subgraphs. */
  private final Object lock;
  private final List<Graph> children = new ArrayList<>();
  /** What stands here for each value of the parent that was used. */
  private final Map<Long, Long> captures = new HashMap<>();

  /** An empty graph. */
  public Graph() {
    this(null, create(Command.NEW_GRAPH));
  }

  Graph(Graph parent, long address) {
    this.parent = parent;
    lock = parent == null ? new Object() : parent.lock;
    handle = new Handle(this, "graph", address);
  }

  private static long create(Command command) {
    try (Message message = Message.take()) {
      return message.send(command).integer();
    }
  }

  /** Reads any model file, in order to extend it or to save it. */
  public static Graph load(Path path) {
    return load(path, ModelOptions.DEFAULT);
  }

  /** An ncnn model from memory: the text of its .param, and the bytes of its .bin. */
  public static Graph loadNcnn(String param, byte[] weights) {
    return parseNcnn(param, NDArray.of(weights));
  }

  /** The same with seeded random weights, for timing a graph that has none. */
  public static Graph loadNcnnWithRandomWeights(String param) {
    return parseNcnn(param, null);
  }

  private static Graph parseNcnn(String param, NDArray weights) {
    Handle.makeRoom();
    try (Message message = Message.take()) {
      return new Graph(null, message.putText(param).putInputs(weights).send(Command.PARSE_NCNN).integer());
    }
  }

  static Graph load(Path path, ModelOptions options) {
    if (path.getFileSystem() != FileSystems.getDefault()) {
      try (InputStream stream = Files.newInputStream(path)) {
        return load(stream, options);
      } catch (IOException error) {
        throw new UncheckedIOException(error);
      }
    }
    Handle.makeRoom();
    try (Message message = Message.take()) {
      message.putPath(path).putFlag(options.mapsFile()).put(options.threadCount());
      return new Graph(null, message.send(Command.LOAD_GRAPH).integer());
    }
  }

  static Graph load(ByteBuffer bytes, ModelOptions options) {
    ByteBuffer rest = bytes.slice();
    return read(options, chunk -> {
      int count = Math.min(chunk.length, rest.remaining());
      rest.get(chunk, 0, count);
      return count;
    });
  }

  static Graph load(InputStream stream, ModelOptions options) {
    return read(options, chunk -> {
      try {
        return stream.readNBytes(chunk, 0, chunk.length);
      } catch (IOException error) {
        throw new UncheckedIOException(error);
      }
    });
  }

  /** {@code fill} gives the number of bytes that it wrote, and 0 at the end. */
  private static Graph read(ModelOptions options, ToIntFunction<byte[]> fill) {
    Handle.makeRoom();
    byte[] chunk = new byte[CHUNK_BYTES];
    Handle chunks = new Handle(chunk, "file", create(Command.NEW_CHUNKS));
    try {
      for (int count = fill.applyAsInt(chunk); count > 0; count = fill.applyAsInt(chunk)) {
        NDArray part = NDArray.of(chunk).slice(0, 0, count);
        try (Message message = Message.take()) {
          message.putHandle(chunks).putInput(part).send(Command.ADD_CHUNK);
        }
      }
      try (Message message = Message.take()) {
        return new Graph(null,
            message.putHandle(chunks).put(options.threadCount()).send(Command.PARSE_CHUNKS).integer());
      }
    } finally {
      chunks.close();
      Reference.reachabilityFence(chunk);
    }
  }

  /** Adds an input, whose free axes have the size -1. */
  public Variable input(String name, DataType type, long... shape) {
    return input(ValueInfo.of(name, type, shape), null);
  }

  /** Adds any kind of input. Runs may leave it out unless {@code defaultValue} is null. */
  public Variable input(ValueInfo info, NDArray defaultValue) {
    return add(message -> info.writeTo(message).putInputs(defaultValue).send(Command.ADD_INPUT));
  }

  /** Adds a copy of the array. */
  public Variable constant(NDArray value) {
    return constant("", value);
  }

  /** The same under a name. */
  public Variable constant(String name, NDArray value) {
    return add(message -> message.putText(name).putInput(value).send(Command.ADD_CONSTANT));
  }

  /** Adds a copy of an array of floats, which a {@link Trainer} may change. */
  public Variable variable(String name, NDArray value) {
    if (!Set.of(DataType.FLOAT32, DataType.FLOAT64).contains(value.dataType())) {
      throw new SpindleException.BadType("a variable must be FLOAT32 or FLOAT64, not " + value.dataType());
    }
    return markVariable(constant(name, value));
  }

  /** Lets a {@link Trainer} change a constant. */
  public Variable markVariable(Variable constant) {
    call(message -> message.put(idOf(constant)).send(Command.MARK_VARIABLE));
    return constant;
  }

  /** The names of the constants that a {@link Trainer} may change. */
  public List<String> variables() {
    return call(message -> message.send(Command.LIST_VARIABLES).list(Message::text));
  }

  /** Adds a scalar loss under this name. A {@link Trainer} looks for "loss" unless it is told another. */
  public Variable loss(String name, Loss kind, Variable prediction, Variable target) {
    return add(message ->
        message.putText(name).put(kind.ordinal()).put(idOf(prediction)).put(idOf(target)).send(Command.ADD_LOSS));
  }

  /** Adds the gradient of the sum of {@code loss} with respect to each source, which may be any value of floats. */
  public List<Variable> gradients(Variable loss, Variable... sources) {
    return call(message -> message.put(idOf(loss)).putIntegers(Arrays.stream(sources).mapToLong(this::idOf).toArray())
        .send(Command.ADD_GRADIENTS).list(reply -> new Variable(this, reply.integer())));
  }

  @Override
  public List<Variable> node(Op op, Args args, int outputs, Variable... inputs) {
    return control(op, args, outputs, List.of(), inputs);
  }

  /** The same with a name for each result. */
  public List<Variable> node(Op op, Args args, List<String> outputNames, Variable... inputs) {
    return addNode(op, args, List.copyOf(outputNames), List.of(), inputs);
  }

  /** Makes the value an output, under the name that it has. */
  public void output(Variable value) {
    call(message -> message.put(idOf(value)).send(Command.ADD_OUTPUT));
  }

  /** Makes the value an output of that name. */
  public void output(String name, Variable value) {
    output(value.name().equals(name) ? value : node(Registry.IDENTITY, Args.NONE, List.of(name), value).get(0));
  }

  /** The value of that name. */
  public Variable find(String name) {
    Variable value = add(message -> message.putText(name).send(Command.FIND_VALUE));
    if (value.id() == NO_VALUE) {
      throw new SpindleException.BadArgument("the graph has no value named '" + name + "'");
    }
    return value;
  }

  /** Starts a branch or a body for {@link #control}. It may use this graph's values, and is closed with it. */
  public Graph subgraph() {
    return call(message -> {
      Graph child = new Graph(this, create(Command.NEW_GRAPH));
      children.add(child);
      return child;
    });
  }

  /** Adds an input to a subgraph, which its op supplies. */
  public Variable parameter() {
    return add(message -> message.send(Command.ADD_PARAMETER));
  }

  /** Adds one of the ops "branch", "loop", "scan" and "sequence_map", with subgraphs of this graph. */
  public List<Variable> control(Op op, Args args, int outputs, List<Graph> subgraphs, Variable... inputs) {
    if (outputs < 1 || outputs > MOST_OUTPUTS) {
      throw new SpindleException.BadArgument("a node has 1 to " + MOST_OUTPUTS + " outputs, not " + outputs);
    }
    return addNode(op, args, Collections.nCopies(outputs, ""), List.copyOf(subgraphs), inputs);
  }

  private List<Variable> addNode(Op op, Args args, List<String> names, List<Graph> subgraphs, Variable[] inputs) {
    return call(message -> {
      op.writeTo(message, args).putIntegers(Arrays.stream(inputs).mapToLong(this::idOf).toArray()).put(names.size());
      names.forEach(message::putText);
      message.put(subgraphs.size());
      for (Graph subgraph : subgraphs) {
        if (subgraph.parent != this) {
          throw new SpindleException.BadArgument("a subgraph must come from this graph's subgraph()");
        }
        message.putHandle(subgraph.handle);
      }
      return message.send(Command.ADD_NODE).list(reply -> new Variable(this, reply.integer()));
    });
  }

  /** Makes a model with the default options. */
  public Model compile() {
    return compile(ModelOptions.DEFAULT);
  }

  /** Makes a model of the graph as it is now. */
  public Model compile(ModelOptions options) {
    checkIsWhole();
    Handle.makeRoom();
    return call(message -> new Model(options.writeTo(message).send(Command.COMPILE).integer(), message.flag()));
  }

  /** Writes an .sdfb file. A failure leaves the old file. */
  public void save(Path path) {
    checkIsWhole();
    call(message -> message.putPath(path).send(Command.SAVE_GRAPH));
  }

  void checkIsWhole() {
    if (parent != null) {
      throw new SpindleException.BadArgument("a subgraph can only be used through the graph around it");
    }
  }

  /** Frees the graph and its subgraphs. Closing again does nothing. */
  @Override
  public void close() {
    synchronized (lock) {
      children.forEach(Graph::close);
      handle.close();
    }
  }

  String nameOf(long id) {
    return call(message -> message.put(id).send(Command.NAME_VALUE).text());
  }

  boolean liesIn(Graph outer) {
    return parent != null && (parent == outer || parent.liesIn(outer));
  }

  private long idOf(Variable value) {
    if (value == null || value.graph() == this) {
      return value == null ? NO_VALUE : value.id();
    }
    if (parent == null) {
      throw new SpindleException.BadArgument("the value belongs to another graph");
    }
    return captures.computeIfAbsent(
        parent.idOf(value), outer -> add(message -> message.put(outer).send(Command.CAPTURE)).id());
  }

  private Variable add(Function<Message, Message> request) {
    return call(message -> new Variable(this, request.apply(message).integer()));
  }

  /** The message starts with this graph. */
  <T> T call(Function<Message, T> exchange) {
    synchronized (lock) {
      try (Message message = Message.take()) {
        return exchange.apply(message.putHandle(handle));
      } finally {
        Reference.reachabilityFence(this);
      }
    }
  }
}
