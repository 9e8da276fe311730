package dev.spindle.spark;

import dev.spindle.Graph;
import dev.spindle.Model;
import dev.spindle.NDArray;
import dev.spindle.ValueInfo;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.WeakHashMap;
import java.util.stream.LongStream;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.LocalFileSystem;
import org.apache.spark.SparkContext;

/** On the driver: a model as one .sdfb file, which Spark sends to each executor once. */
final class ShippedModel {
  private record Source(String uri, long size, long modified) {}

  private static final Map<Source, ShippedModel> KNOWN = new HashMap<>();

  private final Path file;
  private final List<ValueInfo> inputs;
  private final List<ValueInfo> outputs;
  private final boolean mixesRows;
  private final Map<SparkContext, Shipment> shipments = new WeakHashMap<>();

  private ShippedModel(Path original) throws IOException {
    file = Files.createTempFile("spindle-", ".sdfb");
    file.toFile().deleteOnExit();
    try (Graph graph = Graph.load(original); Model model = graph.compile()) {
      graph.save(file);
      inputs = model.inputs();
      outputs = knownOutputs(model);
      mixesRows = model.mixesRows();
    }
  }

  /** {@code location} is a local path, or the URI of any file system that Hadoop knows. */
  static synchronized ShippedModel of(String location, SparkContext context) {
    try {
      org.apache.hadoop.fs.Path path = new org.apache.hadoop.fs.Path(location);
      FileSystem system = path.getFileSystem(context.hadoopConfiguration());
      FileStatus status = system.getFileStatus(path);
      Source source = new Source(status.getPath().toString(), status.getLen(), status.getModificationTime());
      if (!KNOWN.containsKey(source)) {
        KNOWN.put(source,
            system instanceof LocalFileSystem local ? new ShippedModel(local.pathToFile(path).toPath())
            : fetch(system, path));
      }
      return KNOWN.get(source);
    } catch (IOException error) {
      throw new UncheckedIOException("cannot read the model " + location + ": " + error.getMessage(), error);
    }
  }

  private static ShippedModel fetch(FileSystem system, org.apache.hadoop.fs.Path path) throws IOException {
    Path copy = Files.createTempFile("spindle-", "-" + path.getName());
    try (InputStream in = system.open(path); OutputStream out = Files.newOutputStream(copy)) {
      in.transferTo(out);
      return new ShippedModel(copy);
    } finally {
      Files.delete(copy);
    }
  }

  /** A schema needs each output's type and rank. Where the file leaves them out, a run on zeros shows them. */
  private static List<ValueInfo> knownOutputs(Model model) {
    if (model.outputs().stream().allMatch(output -> output.axes() != null || output.isSequence())) {
      return model.outputs();
    }
    NDArray[] zeros = model.inputs().stream().map(input -> {
      long[] shape = input.axes() == null ? new long[] {1} : input.shape();
      return input.hasDefault() ? null : NDArray.zeros(input.dataType(), LongStream.of(shape).map(Math::abs).toArray());
    }).toArray(NDArray[]::new);
    Iterator<NDArray> results = model.run(zeros).iterator();
    return model.outputs().stream().map(output -> {
      NDArray result = results.next();
      return ValueInfo.of(output.name(), result.dataType(), result.shape());
    }).toList();
  }

  synchronized Shipment sendThrough(SparkContext context) {
    return shipments.computeIfAbsent(context, first -> Shipment.of(file, context));
  }

  List<ValueInfo> inputs() {
    return inputs;
  }

  List<ValueInfo> outputs() {
    return outputs;
  }

  boolean mixesRows() {
    return mixesRows;
  }
}
