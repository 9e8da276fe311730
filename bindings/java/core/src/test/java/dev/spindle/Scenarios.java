package dev.spindle;

import static dev.spindle.Fixtures.DIGITS;
import static dev.spindle.Fixtures.SAMPLE;
import static dev.spindle.Fixtures.assertFails;
import static dev.spindle.Fixtures.assertValues;
import static dev.spindle.Fixtures.counting;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.File;
import java.io.IOException;
import java.lang.reflect.Method;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.BooleanSupplier;
import java.util.stream.Stream;

/** Programs that need a JVM of their own. {@link ProcessTest} runs each by name, with an empty folder. */
final class Scenarios {
  private Scenarios() {}

  /** Takes the scenario's name and its folder. */
  public static void main(String[] args) throws ReflectiveOperationException {
    Scenarios.class.getDeclaredMethod(args[0], Path.class).invoke(null, Path.of(args[1]));
  }

  private static long statusField(String name) throws IOException {
    return Files.readAllLines(Path.of("/proc/self/status")).stream().filter(line -> line.startsWith(name))
        .mapToLong(line -> Long.parseLong(line.replaceAll("\\D", ""))).sum();
  }

  private static long workers() {
    return Stream.of(new File("/proc/self/task").listFiles()).filter(task -> {
      try {
        return Files.readString(task.toPath().resolve("comm")).equals("spindle\n");
      } catch (IOException ended) {
        return false;
      }
    }).count();
  }

  private static void collectUntil(BooleanSupplier condition) throws InterruptedException {
    for (int i = 0; i < 500 && !condition.getAsBoolean(); i++) {
      System.gc();
      Thread.sleep(20);
    }
    assertTrue(condition.getAsBoolean());
  }

  /** Takes every path through JNI, and uses the pool. */
  static void work(Path folder) {
    try (Model model = Fixtures.deep(2)) {
      NDArray ones = NDArray.zeros(DataType.FLOAT32, 256, 256).assign(1);
      assertEquals(1, model.run(ones).get(0).min().getFloat());
      NDArray direct = NDArray.wrap(ByteBuffer.allocateDirect(4).order(ByteOrder.nativeOrder()), DataType.FLOAT32, 1);
      assertThrows(SpindleException.BadShape.class, () -> model.run(direct));
      assertEquals(40, Ops.split(Ops.concat(Collections.nCopies(40, ones), 0), 40, 0).size());
    }
  }

  static void millionCalls(Path folder) throws IOException {
    Model model = Fixtures.affine();
    NDArray x = counting(8, 2);
    long bytes = 0;
    long residentKib = 0;
    for (int i = -100_000; i < 1_000_000; i++) {
      if (i == 0) {
        bytes = Spindle.nativeBytes();
        residentKib = statusField("RssAnon");
      }
      NDArray y = model.run(Map.of("x", x)).get("y");
      assertEquals(i % 4 == 0 ? 4 : 3, (i % 4 == 0 ? y.add(x) : y).getFloat(0, 1));
    }
    assertEquals(bytes, Spindle.nativeBytes());
    long growth = statusField("RssAnon") - residentKib;
    assertTrue(growth < 8 << 10, "grew by " + growth + " KiB");
    model.close();
  }

  static void forgottenModels(Path folder) throws InterruptedException {
    try (Graph graph = new Graph()) {
      graph.output(graph.gather(graph.constant(counting(8 << 20)), graph.input("i", DataType.INT64, -1)));
      graph.save(folder.resolve("m.sdfb"));
    }
    for (int i = 0; i < 40; i++) {
      Model.load(folder.resolve("m.sdfb"));
      assertTrue(Spindle.nativeBytes() < 700 << 20, "after " + i + " loads of 32 MiB");
    }
    Spindle.releaseSpareMemory();
    collectUntil(() -> Spindle.nativeBytes() < 1 << 20);
  }

  static void overwrittenFile(Path folder) throws IOException {
    Path file = folder.resolve("m.sdfb");
    try (Graph graph = new Graph()) {
      graph.output(graph.gather(graph.constant(counting(1 << 20, 4)), graph.input("i", DataType.INT64, -1)));
      graph.save(file);
    }
    try (Model model = Model.load(file)) {
      Files.write(file, new byte[0]);
      assertValues(model.run(NDArray.of(new long[] {1_000_000})).get(0), 4_000_000, 4_000_001, 4_000_002, 4_000_003);
    }
  }

  /** In a sibling loader: leaves a model open, and reachable from its own loader. */
  static void keepModel(Path folder) {
    work(folder);
    Kept.MODELS.add(Fixtures.affine());
  }

  private static final class Kept {
    static final List<Model> MODELS = new ArrayList<>();
  }

  private static ClassLoader sibling() throws IOException {
    List<URL> urls = new ArrayList<>();
    for (String entry : System.getProperty("java.class.path").split(File.pathSeparator)) {
      urls.add(Path.of(entry).toUri().toURL());
    }
    return new URLClassLoader(urls.toArray(new URL[0]), ClassLoader.getPlatformClassLoader());
  }

  private static void workIn(ClassLoader loader) throws ReflectiveOperationException {
    Method work = loader.loadClass(Scenarios.class.getName()).getDeclaredMethod("keepModel", Path.class);
    work.setAccessible(true);
    work.invoke(null, Path.of(""));
  }

  static void classLoaders(Path folder) throws Exception {
    ClassLoader[] loaders = {sibling(), sibling()};
    workIn(loaders[0]);
    workIn(loaders[1]);
    assertEquals(2, workers());
    loaders[0] = null;
    collectUntil(() -> workers() == 1);
    loaders[0] = sibling();
    workIn(loaders[0]);
    workIn(loaders[1]);
    Arrays.fill(loaders, null);
    collectUntil(() -> workers() == 0);
  }

  static void exitWhileRunning(Path folder) throws InterruptedException {
    Model model = Fixtures.deep(8);
    CountDownLatch running = new CountDownLatch(12);
    List<Runnable> tasks = List.of(() -> model.run(counting(1 + new Random().nextInt(300), 256)),
        () -> Model.load(DIGITS).close(), () -> Ops.qr(counting(100, 100).sqrt()));
    for (Runnable task : tasks) {
      Thread thread = new Thread(() -> {
        while (true) {
          task.run();
          running.countDown();
        }
      });
      thread.setDaemon(true);
      thread.start();
    }
    Runtime.getRuntime().addShutdownHook(new Thread(() -> model.run(counting(4, 256))));
    running.await();
  }

  private static void atTheEndOfTheStack(Runnable task) {
    try {
      atTheEndOfTheStack(task);
    } catch (StackOverflowError full) {
      task.run();
    }
  }

  static void smallStack(Path folder) throws InterruptedException {
    Runnable task = () -> {
      work(folder);
      try (Model model = Model.load(DIGITS)) {
        assertEquals(2, model.run(NDArray.load(SAMPLE)).get(0).argMax().getLong());
      }
    };
    task.run();
    Model model = Model.load(DIGITS);
    NDArray images = NDArray.load(SAMPLE).broadcastTo(64, 1, 8, 8);
    AtomicInteger done = new AtomicInteger();
    Thread thread = new Thread(null, () -> {
      task.run();
      atTheEndOfTheStack(() -> model.run(images));
      done.incrementAndGet();
    }, "small", 1);
    thread.start();
    thread.join();
    assertEquals(1, done.get());
  }

  static void unusableFolder(Path folder) {
    String refused = System.getProperty("java.io.tmpdir");
    for (String text : List.of(refused, "-Dspindle.tmpdir", "-Dspindle.library.path", "glibc 2.28")) {
      assertFails(UnsatisfiedLinkError.class, text, () -> Model.load(DIGITS));
    }
    System.setProperty("spindle.tmpdir", folder.toString());
    work(folder);
    assertArrayEquals(new String[0], folder.toFile().list());
  }
}
