package dev.spindle;

import static dev.spindle.Fixtures.DIGITS;
import static dev.spindle.Fixtures.SAMPLE;
import static dev.spindle.Fixtures.assertFails;
import static dev.spindle.Fixtures.assertValues;
import static dev.spindle.Fixtures.counting;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.ObjectInputStream;
import java.io.ObjectOutputStream;
import java.io.RandomAccessFile;
import java.io.Serializable;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.FileSystem;
import java.nio.file.FileSystems;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CyclicBarrier;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;

class ModelTest {
  private static void assertReadsATwo(Model model) {
    try (model) {
      assertEquals(2, model.run(Map.of("image", NDArray.load(SAMPLE))).get("probabilities").argMax().getLong());
    }
  }

  private static <T> List<T> onThreads(int count, Callable<T> task) throws Exception {
    ExecutorService threads = Executors.newFixedThreadPool(count);
    CyclicBarrier start = new CyclicBarrier(count);
    List<T> results = new ArrayList<>();
    for (Future<T> result : threads.invokeAll(Collections.<Callable<T>>nCopies(count, () -> {
      start.await();
      return task.call();
    }))) {
      results.add(result.get());
    }
    threads.shutdown();
    return results;
  }

  @Test
  void loadsFromAPathABufferAStreamAZipAndTheClassPath(@TempDir Path folder) throws IOException {
    byte[] bytes = Files.readAllBytes(DIGITS);
    assertReadsATwo(Model.load(DIGITS));
    assertReadsATwo(Model.load(DIGITS, ModelOptions.DEFAULT.mapFile(true).threads(1).device("cpu").precision("f32")));
    assertReadsATwo(
        Model.load(ByteBuffer.allocateDirect(bytes.length + 9).put(5, bytes).position(5).limit(5 + bytes.length)));
    assertReadsATwo(Model.load(new ByteArrayInputStream(bytes)));
    try (FileSystem zip = FileSystems.newFileSystem(folder.resolve("m.zip"), Map.of("create", "true"))) {
      assertReadsATwo(Model.load(Files.write(zip.getPath("m.onnx"), bytes)));
    }
    ClassLoader before = Thread.currentThread().getContextClassLoader();
    try (URLClassLoader loader = new URLClassLoader(new URL[] {DIGITS.getParent().toUri().toURL()})) {
      Thread.currentThread().setContextClassLoader(loader);
      assertReadsATwo(Model.loadResource("/digits.onnx"));
    } finally {
      Thread.currentThread().setContextClassLoader(before);
    }
  }

  @Test
  void tellsItsInputsAndOutputs() {
    try (Model model = Model.load(DIGITS)) {
      assertEquals("[image: FLOAT32[batch,1,8,8]]", model.inputs().toString());
      assertEquals("probabilities", model.outputs().get(0).name());
      assertArrayEquals(new long[] {-1, 10}, model.outputs().get(0).shape());
    }
  }

  @Test
  void errorsAreTypedAndNameTheCause() {
    assertFails(SpindleException.BadFile.class, "absent.onnx", () -> Model.load(Path.of("absent.onnx")));
    assertFails(SpindleException.BadFile.class, "NumPy", () -> Model.load(SAMPLE));
    assertFails(SpindleException.BadFile.class, "empty", () -> Model.load(ByteBuffer.allocate(0)));
    assertFails(SpindleException.BadFile.class, "absent", () -> Model.loadResource("absent"));
    assertFails(SpindleException.BadArgument.class, "'speed'",
        () -> Model.load(DIGITS, ModelOptions.DEFAULT.set("speed", "1")));
    try (Model model = Fixtures.affine()) {
      assertFails(SpindleException.BadArgument.class, "'z'", () -> model.run(Map.of("z", counting(1, 2))));
      assertFails(SpindleException.BadArgument.class, "'x' is missing", () -> model.run(Map.of()));
      assertFails(SpindleException.BadShape.class, "f32[3]", () -> model.run(counting(3)));
      assertThrows(SpindleException.BadType.class, () -> model.run(NDArray.zeros(DataType.INT32, 1, 2)));
    }
  }

  @Test
  void fillsPreallocatedOutputs() {
    try (Model model = Fixtures.affine()) {
      for (int rows : new int[] {2, 20_000}) {
        NDArray x = NDArray.allocateDirect(DataType.FLOAT32, rows, 2).assign(counting(rows, 2));
        float[] expected = counting(rows, 2).mul(2).add(1).toFloatArray();
        for (NDArray y
            : List.of(NDArray.allocateDirect(DataType.FLOAT32, rows, 2), NDArray.zeros(DataType.FLOAT32, rows, 2),
            NDArray.zeros(DataType.FLOAT32, rows, 5).slice(1, 1, 3), x)) {
          assertSame(y, model.run(Map.of("x", x), RunOptions.DEFAULT.output("y", y)).get("y"));
          assertValues(y, expected);
        }
      }
      assertThrows(SpindleException.BadShape.class,
          () -> model.run(RunOptions.DEFAULT.output("y", counting(1)), counting(1, 2)));
    }
  }

  @Test
  void twoHundredThreadsGetTheResultsOfOne() throws Exception {
    try (Model model = Fixtures.deep(2)) {
      NDArray x = counting(8, 256);
      float[] expected = model.run(x).get(0).toFloatArray();
      onThreads(200, () -> model.run(x).get(0)).forEach(y -> assertValues(y, expected));
    }
  }

  @Test
  void aModelPastTheMemoryLimitIsRefused() {
    long usual = Spindle.limitNativeBytes(0);
    try {
      assertThrows(SpindleException.OutOfMemory.class, () -> Fixtures.deep(4));
    } finally {
      assertEquals(0, Spindle.limitNativeBytes(usual));
    }
    Fixtures.deep(4).close();
  }

  @Test
  void aRunFinishesOrThrowsWhenItsModelIsClosed() throws Exception {
    NDArray ones = NDArray.zeros(DataType.FLOAT32, 64, 256).assign(1);
    Spindle.releaseSpareMemory();
    long before = Spindle.nativeBytes();
    for (int round = 0; round < 10; round++) {
      Model model = Fixtures.deep(4);
      AtomicInteger runs = new AtomicInteger();
      onThreads(4, () -> assertThrows(IllegalStateException.class, () -> {
        while (true) {
          assertValues(model.run(ones).get(0), ones.toFloatArray());
          if (runs.incrementAndGet() > 8) {
            model.close();
          }
        }
      }));
    }
    Spindle.releaseSpareMemory();
    assertTrue(Spindle.nativeBytes() - before < 1 << 20, "the last run frees the model");
  }

  @Test
  @Timeout(120)
  void anEndlessRunStopsWhenCancelledOrOutOfTime() {
    try (Graph graph = new Graph()) {
      Graph body = graph.subgraph();
      body.parameter();
      body.output(body.parameter());
      body.output(body.parameter().neg());
      Variable turns = graph.input("turns", DataType.INT64);
      graph.output(graph.control(Op.named("loop"), Args.NONE, 1, List.of(body), turns, null, turns).get(0));
      Model model = graph.compile();
      NDArray forever = NDArray.scalar(DataType.INT64, 1e15);
      Cancellation cancellation = new Cancellation();
      // A collection would never end if the run held a critical section.
      CompletableFuture.delayedExecutor(50, TimeUnit.MILLISECONDS).execute(() -> {
        System.gc();
        cancellation.cancel();
      });
      assertThrows(SpindleException.Cancelled.class,
          () -> model.run(RunOptions.DEFAULT.cancellation(cancellation), forever));
      assertThrows(SpindleException.Cancelled.class,
          () -> model.run(RunOptions.DEFAULT.timeout(Duration.ofMillis(20)), forever));
      assertEquals(-3, model.run(NDArray.scalar(DataType.INT64, 3)).get(0).getLong());
    }
  }

  @Test
  void profilesTheKernelsThatItsOptionsChoose() {
    try (Model model = Model.load(DIGITS, ModelOptions.DEFAULT.helper("reference").optimize(false))) {
      Profile profile = model.profile(Map.of("image", NDArray.load(SAMPLE)), 2);
      assertEquals("conv2d",
          profile.steps().stream().filter(step -> step.kernel().equals("reference")).findFirst().get().op());
      assertTrue(profile.chromeTrace().contains("traceEvents"));
    }
  }

  @Test
  void findsExternalDataPastFourGibibytesInAFolderOfAnyName(@TempDir Path parent) throws IOException {
    Path folder = Files.createDirectory(parent.resolve("模型 😀 100%"));
    long offset = (1L << 32) + 4096;
    try (RandomAccessFile data = new RandomAccessFile(folder.resolve("重み.bin").toFile(), "rw")) {
      data.seek(offset);
      data.write(ByteBuffer.allocate(16).order(ByteOrder.LITTLE_ENDIAN).putFloat(1).putFloat(2).putFloat(3).putFloat(4)
          .array());
    }
    byte[] bytes = Fixtures.externalDataModel("重み.bin", offset);
    try (Model model = Model.load(Files.write(folder.resolve("m.onnx"), bytes))) {
      assertValues(model.run().get(0), -1, -2, -3, -4);
    }
    assertFails(SpindleException.BadFile.class, "external data", () -> Model.load(ByteBuffer.wrap(bytes)));
  }

  @Test
  void aSerialisedDescriptionLoadsOnceForSixteenThreads(@TempDir Path folder) throws Exception {
    Path file = folder.resolve("m.sdfb");
    int weightBytes = 8 << 20;
    try (Graph graph = new Graph()) {
      graph.output(graph.gather(graph.constant(counting(weightBytes / 4)), graph.input("i", DataType.INT64, -1)));
      graph.save(file);
    }
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    try (ObjectOutputStream out = new ObjectOutputStream(bytes)) {
      out.writeObject(new ModelDescription(file.toString(), ModelOptions.DEFAULT.threads(1)));
    }
    long before = Spindle.nativeBytes();
    List<Model> models = onThreads(16,
        () -> ((ModelDescription) new ObjectInputStream(new ByteArrayInputStream(bytes.toByteArray())).readObject())
        .open());
    assertTrue(Spindle.nativeBytes() - before < 3L * weightBytes);
    for (Model model : models) {
      assertValues(model.run(NDArray.of(new long[] {77})).get(0), 77);
      model.close();
    }
    assertTrue(Spindle.nativeBytes() - before < weightBytes / 2);
    assertFalse(Serializable.class.isAssignableFrom(Model.class));
    try (InputStream stream = Files.newInputStream(file); Model streamed = Model.load(stream)) {
      assertValues(streamed.run(NDArray.of(new long[] {2_000_001})).get(0), 2_000_001);
    }
  }
}
