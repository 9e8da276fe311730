package dev.spindle.benchmarks;

import com.fasterxml.jackson.databind.ObjectMapper;
import dev.spindle.Model;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.Random;
import java.util.concurrent.TimeUnit;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;
import org.openjdk.jmh.annotations.Mode;
import org.openjdk.jmh.annotations.Param;
import org.openjdk.jmh.runner.Runner;
import org.openjdk.jmh.runner.RunnerException;
import org.openjdk.jmh.runner.options.ChainedOptionsBuilder;
import org.openjdk.jmh.runner.options.OptionsBuilder;
import org.openjdk.jmh.runner.options.TimeValue;
import org.openjdk.jmh.runner.options.VerboseMode;

/**
 * Has Spindle and a peer take turns, each turn in a JVM of its own, and prints their medians. SPINDLE_ROUNDS sets the
 * number of turns, by default 3.
 */
public final class Compare {
  private static final int ROUNDS = Integer.parseInt(System.getenv().getOrDefault("SPINDLE_ROUNDS", "3"));
  private static final int MIDDLE = (ROUNDS - 1) / 2;

  private interface Turn {
    double microseconds() throws IOException, RunnerException;
  }

  private final String only;

  private Compare(String only) {
    this.only = only;
  }

  /** Takes a section (calls, ops, embed, suite or samediff), and a pattern for its rows. Both are optional. */
  public static void main(String[] args) throws IOException, RunnerException, NoSuchFieldException {
    Compare compare = new Compare(args.length > 1 ? args[1] : ".*");
    System.out.println("| Case | Spindle, us | Peer, us | Peer / Spindle |\n| --- | ---: | ---: | ---: |");
    for (String section : args.length > 0 ? List.of(args[0]) : List.of("calls", "ops", "embed", "suite", "samediff")) {
      switch (section) {
        case "calls" -> {
          compare.pair("heap", "heap", UnaryOperator.identity());
          compare.pair("direct", "direct", UnaryOperator.identity());
        }
        case "ops" -> {
          for (String op : List.of("add", "addInPlace", "tanh", "sum", "matmul")) {
            for (String size : valuesOf(SmallOps.class, "elements")) {
              compare.pair(op + " " + size, op, options -> options.param("elements", size));
            }
          }
        }
        case "embed" -> {
          Embedding.prepare();
          for (String executor : valuesOf(Embedding.Peer.class, "executor")) {
            compare.pair("embed " + executor, "embed", options -> options.param("executor", executor)
                .mode(Mode.SingleShotTime).warmupIterations(1).measurementIterations(1));
          }
        }
        case "suite" -> {
          for (String name : valuesOf(SuiteModel.class, "name")) {
            compare.row(name, () -> jmh("SuiteModel.run", options -> options.param("name", name).mode(Mode.SampleTime)),
                () -> inCpp(name));
          }
        }
        case "samediff" -> {
          for (String name : valuesOf(SameDiffModel.class, "name")) {
            if (name.matches(compare.only)) {
              SameDiffModel.check(name);
            }
            // ND4J's interpreter takes seconds to be compiled.
            compare.pair(name, "predict", options ->
                options.param("name", name).mode(Mode.AverageTime).warmupIterations(6));
          }
        }
        default -> throw new IllegalArgumentException("there is no section '" + section + "'");
      }
    }
    // LangChain4j's embedder leaves threads behind.
    System.exit(0);
  }

  static float[] random(int count) {
    Random random = new Random(1);
    float[] values = new float[count];
    for (int i = 0; i < count; i++) {
      values[i] = (float) random.nextGaussian();
    }
    return values;
  }

  private static String[] valuesOf(Class<?> benchmark, String field) throws NoSuchFieldException {
    return benchmark.getField(field).getAnnotation(Param.class).value();
  }

  private void pair(String label, String method, UnaryOperator<ChainedOptionsBuilder> change)
      throws IOException, RunnerException {
    row(label, () -> jmh(method + "Spindle", change), () -> jmh(method + "Peer", change));
  }

  private void row(String label, Turn ours, Turn peer) throws IOException, RunnerException {
    if (!label.matches(only)) {
      return;
    }
    double[][] times = new double[2][ROUNDS];
    for (int round = 0; round < ROUNDS; round++) {
      times[0][round] = ours.microseconds();
      times[1][round] = peer.microseconds();
    }
    Stream.of(times).forEach(Arrays::sort);
    System.out.printf(Locale.ROOT, "| %s | %.3f | %.3f | %.2f |%n", label, times[0][MIDDLE], times[1][MIDDLE],
        times[1][MIDDLE] / times[0][MIDDLE]);
  }

  private static double jmh(String method, UnaryOperator<ChainedOptionsBuilder> change) throws RunnerException {
    ChainedOptionsBuilder options = new OptionsBuilder().include("\\." + method + "$").forks(1)
        .warmupIterations(3).warmupTime(TimeValue.milliseconds(400)).measurementIterations(5)
        .measurementTime(TimeValue.milliseconds(200)).timeUnit(TimeUnit.MICROSECONDS).verbosity(VerboseMode.SILENT)
        .shouldFailOnError(true).jvmArgsAppend("-Xms1g", "-Xmx1g", "-XX:+AlwaysPreTouch", "-Dai.djl.offline=true");
    return new Runner(change.apply(options).build()).runSingle().getPrimaryResult().getStatistics().getPercentile(50);
  }

  /** The same model and inputs through the spindle command. */
  private static double inCpp(String name) throws IOException {
    List<String> command =
        new ArrayList<>(List.of("build/release/bin/spindle", "bench", "--json", SuiteModel.file(name).toString()));
    try (Model model = Model.load(SuiteModel.file(name))) {
      model.inputs()
          .forEach(input -> command.addAll(List.of("--input", input.name() + "=" + SuiteModel.inputFile(name, input))));
    }
    Process process = new ProcessBuilder(command).redirectError(ProcessBuilder.Redirect.INHERIT).start();
    return 1000 * new ObjectMapper().readTree(process.getInputStream().readAllBytes()).get("median_ms").asDouble();
  }
}
