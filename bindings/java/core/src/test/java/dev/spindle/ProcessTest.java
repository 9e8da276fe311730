package dev.spindle;

import static dev.spindle.Fixtures.assertFails;
import static dev.spindle.Fixtures.assertValues;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Each test passes if its JVM ends normally and, under -Xcheck:jni, prints nothing. */
class ProcessTest {
  private static final String INSTALLED = "-Dspindle.library.path=" + System.getProperty("spindle.native") + "/lib";

  @TempDir Path folder;
  @TempDir Path logs;

  private void run(String scenario, String... options) throws IOException, InterruptedException {
    List<String> command = new ArrayList<>(List.of(System.getProperty("java.home") + "/bin/java", "-Xcheck:jni",
        "-XX:TieredStopAtLevel=1", "-XX:-CreateCoredumpOnCrash", "-cp", System.getProperty("java.class.path"),
        "-Dspindle.root=" + System.getProperty("spindle.root")));
    command.addAll(List.of(options));
    command.addAll(List.of(Scenarios.class.getName(), scenario, folder.toString()));
    Path log = logs.resolve("output");
    ProcessBuilder builder = new ProcessBuilder(command).directory(logs.toFile());
    builder.environment().put("SPINDLE_THREADS", "2");
    builder.environment().remove("JAVA_TOOL_OPTIONS");
    Process process = builder.redirectErrorStream(true).redirectOutput(log.toFile()).start();
    try {
      assertTrue(process.waitFor(5, TimeUnit.MINUTES), "it hangs");
      assertEquals("", Files.readString(log));
      assertEquals(0, process.exitValue());
    } finally {
      process.destroyForcibly();
    }
  }

  @Test
  void aMillionCallsThatCloseNothingLeaveNativeMemoryLevel() throws Exception {
    run("millionCalls", "-Xms32m", "-Xmx32m", "-XX:+AlwaysPreTouch", "-XX:+UseSerialGC");
  }

  @Test
  void forgottenModelsAreReclaimed() throws Exception {
    run("forgottenModels");
  }

  @Test
  void aModelOutlivesTheOverwritingOfItsFile() throws Exception {
    run("overwrittenFile");
  }

  @Test
  void siblingClassLoadersWorkAndLeaveNoThreadsOrFiles() throws Exception {
    run("classLoaders", "-Dspindle.tmpdir=" + folder);
    assertArrayEquals(new String[0], folder.toFile().list());
  }

  @Test
  void siblingClassLoadersShareAnInstalledLibrary() throws Exception {
    run("classLoaders", INSTALLED);
  }

  @Test
  void theJvmExitsCleanlyWhileThreadsCompute() throws Exception {
    run("exitWhileRunning");
    run("exitWhileRunning", INSTALLED);
  }

  @Test
  void theSmallestStackIsEnough() throws Exception {
    run("smallStack", INSTALLED);
  }

  @Test
  void anUnwritableFolderIsNamedAndCanBeReplaced() throws Exception {
    run("unusableFolder", "-Djava.io.tmpdir=/proc");
    run("work", "-Djava.io.tmpdir=/proc", INSTALLED);
  }

  @Test
  void aNoexecFolderIsNamedAndCanBeReplaced() throws Exception {
    assumeTrue(Files.readAllLines(Path.of("/proc/mounts")).stream()
        .anyMatch(line -> line.matches(".* /dev/shm .*noexec.*")));
    run("unusableFolder", "-Djava.io.tmpdir=/dev/shm");
  }

  @Test
  void otherSystemsAreToldWhatIsNeeded() {
    assertFails(UnsatisfiedLinkError.class, "glibc 2.28 or newer, and this JVM runs on musl",
        () -> Library.checkPlatform("Linux", "7f00-7f01 r-xp 00000000 00:00 1 /lib/ld-musl-x86_64.so.1\n"));
    assertFails(UnsatisfiedLinkError.class, "this is Mac OS X", () -> Library.checkPlatform("Mac OS X", ""));
  }

  @Test
  void absentHelpersAreSkippedWithTheReason() {
    assertTrue(Spindle.helpers().get("openblas").startsWith("missing: no jar"), Spindle.helpers().toString());
    assertValues(Ops.cholesky(NDArray.of(new float[] {4}, 1, 1)), 2);
  }
}
