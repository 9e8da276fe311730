package dev.spindle;

import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** Any registered op, by name. {@link Ops} has a typed method for each. */
public final class Op {
  private static volatile Map<String, Op> registered;

  private final String name;
  private String summary;
  /** Its place in the registry, plus one. Threads that race to look it up find the same. */
  private int place;

  /** Looked up when it is first used. */
  Op(String name) {
    this.name = name;
  }

  /** The op of that name. Keep it, to skip the look-up. */
  public static Op named(String name) {
    Op op = registry().get(name);
    if (op == null) {
      throw new SpindleException.Unsupported("there is no op named '" + name + "'");
    }
    return op;
  }

  /** Every op, sorted by name. */
  public static List<Op> all() {
    return List.copyOf(registry().values());
  }

  private static Map<String, Op> registry() {
    if (registered == null) {
      Map<String, Op> ops = new LinkedHashMap<>();
      try (Message message = Message.take()) {
        for (long left = message.send(Command.LIST_OPS).integer(); left > 0; left--) {
          Op op = new Op(message.text());
          op.summary = message.text();
          ops.put(op.name, op);
          op.place = ops.size();
        }
      }
      registered = ops;
    }
    return registered;
  }

  /** Its name in the registry and in files. */
  public String name() {
    return name;
  }

  /** Its inputs, meaning and arguments, in one line. */
  public String summary() {
    return named(name).summary;
  }

  /** Gives all of the op's results, on the heap. An optional input may be null. */
  public List<NDArray> run(Args args, NDArray... inputs) {
    try (Message message = Message.take()) {
      return writeTo(message, args).putInputs(inputs).send(Command.RUN_OP).list(Message::array);
    }
  }

  /** Writes into arrays of the results' types and shapes, which may be views and may overlap the inputs. */
  public void runInto(List<NDArray> outputs, Args args, NDArray... inputs) {
    try (Message message = Message.take()) {
      writeTo(message, args).putInputs(inputs).putOutputs(outputs.toArray(new NDArray[0])).send(Command.RUN_OP_INTO);
    }
  }

  NDArray first(Args args, NDArray... inputs) {
    try (Message message = Message.take()) {
      if (writeTo(message, args).putInputs(inputs).send(Command.RUN_OP).integer() == 0) {
        throw new SpindleException.BadArgument(name + ": these arguments leave no result");
      }
      return message.array();
    }
  }

  Message writeTo(Message message, Args args) {
    int known = place;
    if (known == 0) {
      known = named(name).place;
      place = known;
    }
    args.writeTo(message.put(known - 1));
    return message;
  }

  @Override
  public String toString() {
    return name;
  }
}
