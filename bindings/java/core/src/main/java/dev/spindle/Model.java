package dev.spindle;

import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.lang.ref.Reference;
import java.nio.ByteBuffer;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/**
 * A compiled model, which any number of threads may run at once. Files are told apart by content.
 *
 * <p>Closing frees its native memory, once the runs in progress have finished. A model that is forgotten is freed after
 * the collector has found it, when the next one is loaded.
 */
public final class Model implements AutoCloseable {
  private static final NDArray[] NO_ARRAYS = {};

  private final Handle handle;
  private final List<ValueInfo> inputs;
  private final List<ValueInfo> outputs;
  private final String[] inputNames;
  private final String[] outputNames;
  private final String precision;
  private final boolean mixesRows;

  Model(long address, boolean mixesRows) {
    this.mixesRows = mixesRows;
    handle = new Handle(this, "model", address);
    try (Message message = Message.take()) {
      inputs = writeTo(message).send(Command.DESCRIBE_MODEL).list(ValueInfo::read);
      outputs = message.list(ValueInfo::read);
      precision = message.text();
    }
    inputNames = inputs.stream().map(ValueInfo::name).toArray(String[]::new);
    outputNames = outputs.stream().map(ValueInfo::name).toArray(String[]::new);
  }

  /** Loads a file, with any external data beside it. */
  public static Model load(Path path) {
    return load(path, ModelOptions.DEFAULT);
  }

  /** The same with options. */
  public static Model load(Path path, ModelOptions options) {
    return compile(Graph.load(path, options), options);
  }

  /** Loads a copy of the bytes from the buffer's position to its limit, neither of which moves. */
  public static Model load(ByteBuffer bytes) {
    return load(bytes, ModelOptions.DEFAULT);
  }

  /** The same with options. */
  public static Model load(ByteBuffer bytes, ModelOptions options) {
    return compile(Graph.load(bytes, options), options);
  }

  /** Reads the stream to its end, which may lie past 2 GiB, and leaves it open. */
  public static Model load(InputStream stream) {
    return load(stream, ModelOptions.DEFAULT);
  }

  /** The same with options. */
  public static Model load(InputStream stream, ModelOptions options) {
    return compile(Graph.load(stream, options), options);
  }

  /** Loads a resource such as "models/digits.onnx", through the thread's class loader or else Spindle's. */
  public static Model loadResource(String name) {
    return loadResource(name, ModelOptions.DEFAULT);
  }

  /** The same with options. */
  public static Model loadResource(String name, ModelOptions options) {
    String relative = name.startsWith("/") ? name.substring(1) : name;
    ClassLoader context = Thread.currentThread().getContextClassLoader();
    InputStream found = context == null ? null : context.getResourceAsStream(relative);
    try (InputStream stream = found != null ? found : Model.class.getResourceAsStream("/" + relative)) {
      if (stream == null) {
        throw new SpindleException.BadFile("the class path has no resource named '" + relative + "'");
      }
      return load(stream, options);
    } catch (IOException error) {
      throw new UncheckedIOException(error);
    }
  }

  private static Model compile(Graph graph, ModelOptions options) {
    try (graph) {
      return graph.compile(options);
    }
  }

  /** In the order that {@link #run(NDArray...)} takes them. */
  public List<ValueInfo> inputs() {
    return inputs;
  }

  /** In the order that {@link #run(NDArray...)} gives them. */
  public List<ValueInfo> outputs() {
    return outputs;
  }

  /** As {@link ModelOptions#precision} or a bf16 file asked, but "f32" on a CPU that has no instructions for bf16. */
  public String precision() {
    return precision;
  }

  /**
   * Whether the model quantizes a whole batch with one scale, as ONNX's dynamically quantized models do. A row's result
   * then depends on the rows beside it, so separate requests should not share a run.
   */
  public boolean mixesRows() {
    return mixesRows;
  }

  /** Gives new c-order arrays on the heap, by name and in the outputs' order. Inputs may be any views. */
  public Map<String, NDArray> run(Map<String, NDArray> arrays) {
    return run(arrays, RunOptions.DEFAULT);
  }

  /** The same with a timeout, a cancellation or preallocated outputs. */
  public Map<String, NDArray> run(Map<String, NDArray> arrays, RunOptions options) {
    NDArray[] results = execute(byPosition(arrays, inputNames, "input"), options);
    Map<String, NDArray> named = new LinkedHashMap<>(2 * results.length);
    for (int i = 0; i < results.length; i++) {
      named.put(outputNames[i], results[i]);
    }
    return named;
  }

  /** The same by position. A null input takes its default. */
  public List<NDArray> run(NDArray... arrays) {
    return run(RunOptions.DEFAULT, arrays);
  }

  /** The same with options. */
  public List<NDArray> run(RunOptions options, NDArray... arrays) {
    if (arrays.length != inputNames.length) {
      throw new SpindleException.BadArgument(
          "the model takes " + inputNames.length + " inputs, not " + arrays.length + ": " + inputs);
    }
    return Arrays.asList(execute(arrays, options));
  }

  /** For a model on the Vulkan device: inputs and results stay there. The results are the caller's to close. */
  public Map<String, DeviceArray> runOnDevice(Map<String, DeviceArray> arrays) {
    return runOnDevice(arrays, RunOptions.DEFAULT);
  }

  /** The same with a timeout or a cancellation. */
  public Map<String, DeviceArray> runOnDevice(Map<String, DeviceArray> arrays, RunOptions options) {
    if (!options.outputs().isEmpty()) {
      throw new SpindleException.BadArgument("a run on device arrays cannot fill arrays on the host");
    }
    Map<String, DeviceArray> given = Map.copyOf(arrays);
    try (Message message = Message.take()) {
      options.writeTo(writeTo(message)).put(given.size());
      given.forEach((name, array) -> array.writeTo(message.putText(name)));
      message.send(Command.RUN_ON_DEVICE);
      Map<String, DeviceArray> results = new LinkedHashMap<>();
      for (String name : outputNames) {
        results.put(name, new DeviceArray(message));
      }
      return results;
    }
  }

  private NDArray[] execute(NDArray[] arrays, RunOptions options) {
    boolean allocates = options.outputs().isEmpty();
    NDArray[] results =
        allocates ? new NDArray[outputNames.length] : byPosition(options.outputs(), outputNames, "output");
    try (Message message = Message.take()) {
      options.writeTo(writeTo(message)).putInputs(arrays).putOutputs(allocates ? NO_ARRAYS : results);
      message.send(Command.RUN_MODEL);
      for (int i = 0; i < results.length; i++) {
        results[i] = results[i] != null ? results[i] : message.array();
      }
    }
    return results;
  }

  private static NDArray[] byPosition(Map<String, NDArray> named, String[] names, String role) {
    NDArray[] arrays = new NDArray[names.length];
    int found = 0;
    for (int i = 0; i < names.length; i++) {
      arrays[i] = named.get(names[i]);
      found += arrays[i] != null ? 1 : 0;
    }
    if (found != named.size()) {
      for (String name : named.keySet()) {
        if (!Arrays.asList(names).contains(name)) {
          throw new SpindleException.BadArgument(
              "the model has no " + role + " named '" + name + "'; it has " + Arrays.toString(names));
        }
      }
    }
    return arrays;
  }

  /** Times each step over that many runs, or with 0 over about a second. */
  public Profile profile(Map<String, NDArray> arrays, int runs) {
    NDArray[] ordered = byPosition(arrays, inputNames, "input");
    try (Message message = Message.take()) {
      return Profile.read(writeTo(message).put(runs).putInputs(ordered).send(Command.PROFILE));
    }
  }

  /** Frees the working memory that no run is using. Later runs allocate it again. */
  public void releaseSpareMemory() {
    try (Message message = Message.take()) {
      writeTo(message).send(Command.RELEASE_SPARE_MEMORY);
    }
  }

  /** Another handle to the same native model, which is freed when all of them are closed. */
  Model share() {
    try (Message message = Message.take()) {
      return new Model(writeTo(message).send(Command.SHARE_MODEL).integer(), mixesRows);
    }
  }

  boolean isClosed() {
    return handle.isClosed();
  }

  private Message writeTo(Message message) {
    message.putHandle(handle);
    Reference.reachabilityFence(this);
    return message;
  }

  /** Later runs throw IllegalStateException. Closing again does nothing. */
  @Override
  public void close() {
    handle.close();
  }

  @Override
  public String toString() {
    return "Model " + inputs + " -> " + outputs;
  }
}
