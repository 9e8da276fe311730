package dev.spindle.spark;

import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.function.BooleanSupplier;
import java.util.stream.Stream;
import org.apache.spark.launcher.JavaModuleOptions;
import org.apache.spark.sql.SparkSession;

/** A standalone master and two workers, each a process on loopback. */
final class Cluster implements AutoCloseable {
  private static final String LOOPBACK = "127.0.0.1";
  private static final String CLASS_PATH = System.getProperty("java.class.path");
  private static final String QUICK_START = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC";

  private final Path home;
  private final List<Process> processes = new ArrayList<>();

  Cluster(Path home) {
    this.home = home;
  }

  /** Gives a session whose two executors run one task of two CPUs each. */
  SparkSession start() throws IOException, InterruptedException {
    Files.createDirectories(home.resolve("jars"));
    Files.createFile(home.resolve("RELEASE"));
    int port;
    try (ServerSocket free = new ServerSocket(0, 1, InetAddress.getByName(LOOPBACK))) {
      port = free.getLocalPort();
    }
    String url = "spark://" + LOOPBACK + ":" + port;
    launch("master", "master.Master", "--port", Integer.toString(port));
    await("the master", () -> listens(port));
    for (String name : List.of("worker1", "worker2")) {
      launch(name, "worker.Worker", "--cores", "2", "--memory", "1g", "--work-dir", home.resolve(name).toString(), url);
    }
    SparkSession spark = SparkSession.builder().master(url).config("spark.ui.enabled", false)
        .config("spark.driver.host", LOOPBACK).config("spark.executor.memory", "600m").config("spark.task.cpus", 2)
        .config("spark.executor.extraClassPath", CLASS_PATH).config("spark.executor.extraJavaOptions", QUICK_START)
        .config("spark.sql.warehouse.dir", home.toString()).getOrCreate();
    // The driver counts as one.
    await("two executors", () -> spark.sparkContext().statusTracker().getExecutorInfos().length == 3);
    return spark;
  }

  private static boolean listens(int port) {
    try (Socket socket = new Socket(LOOPBACK, port)) {
      return socket.isConnected();
    } catch (IOException notYet) {
      return false;
    }
  }

  private void launch(String name, String mainClass, String... arguments) throws IOException {
    List<String> command = new ArrayList<>(List.of(System.getProperty("java.home") + "/bin/java", "-Xmx400m"));
    command.addAll(List.of((QUICK_START + " " + JavaModuleOptions.defaultModuleOptions()).split(" ")));
    command.addAll(
        List.of("-Dspark.master.rest.enabled=false", "-cp", CLASS_PATH, "org.apache.spark.deploy." + mainClass));
    command.addAll(List.of("--host", LOOPBACK, "--webui-port", "0"));
    command.addAll(List.of(arguments));
    ProcessBuilder builder = new ProcessBuilder(command).redirectErrorStream(true);
    builder.environment().putAll(Map.of("SPARK_HOME", home.toString(), "SPARK_SCALA_VERSION", "2.13",
        "SPARK_LOCAL_IP", LOOPBACK, "SPARK_LOCAL_DIRS", home.toString(), "JAVA_HOME", System.getProperty("java.home")));
    processes.add(builder.redirectOutput(home.resolve(name + ".log").toFile()).start());
  }

  /** Waits for as long as the cluster lives, and at most five minutes. */
  void await(String what, BooleanSupplier condition) throws InterruptedException {
    for (int tries = 0; !condition.getAsBoolean(); tries++) {
      assertTrue(tries < 3000 && processes.stream().allMatch(Process::isAlive), "gave up waiting for " + what);
      Thread.sleep(100);
    }
  }

  ProcessHandle executor(long pid) {
    return processes.stream().flatMap(Process::descendants).filter(child -> child.pid() == pid).findAny().orElseThrow();
  }

  @Override
  public void close() {
    List<ProcessHandle> all = processes.stream()
        .flatMap(process -> Stream.concat(Stream.of(process.toHandle()), process.descendants())).toList();
    all.forEach(ProcessHandle::destroyForcibly);
    processes.forEach(process -> process.onExit().join());
  }
}
