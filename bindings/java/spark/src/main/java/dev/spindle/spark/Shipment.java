package dev.spindle.spark;

import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.Serializable;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.apache.spark.SparkContext;
import org.apache.spark.SparkFiles;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.broadcast.Broadcast;

/**
 * A file on its way to the executors. It travels as broadcasts, since SparkContext.addFile does not reach the tasks of
 * every SQL session, and in parts, so that no heap has to hold all of it.
 */
record Shipment(String name, List<Broadcast<byte[]>> parts) implements Serializable {
  private static final int PART_BYTES = 16 << 20;

  static Shipment of(Path file, SparkContext context) {
    List<Broadcast<byte[]>> parts = new ArrayList<>();
    try (InputStream in = Files.newInputStream(file)) {
      for (byte[] part = in.readNBytes(PART_BYTES); part.length > 0; part = in.readNBytes(PART_BYTES)) {
        parts.add(JavaSparkContext.fromSparkContext(context).broadcast(part));
      }
    } catch (IOException error) {
      throw new UncheckedIOException(error);
    }
    return new Shipment(file.getFileName().toString(), parts);
  }

  /** On an executor: the file, in a folder that Spark cleans up. It is written the first time, and never again. */
  Path receive() {
    Path file = Path.of(SparkFiles.getRootDirectory(), name);
    if (Files.exists(file)) {
      return file;
    }
    Path partial = file.resolveSibling(name + ".part");
    try {
      try (OutputStream out = Files.newOutputStream(partial)) {
        for (Broadcast<byte[]> part : parts) {
          out.write(part.value());
        }
      }
      return Files.move(partial, file);
    } catch (IOException error) {
      throw new UncheckedIOException(error);
    }
  }
}
