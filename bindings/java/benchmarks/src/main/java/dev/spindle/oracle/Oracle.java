package dev.spindle.oracle;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.function.Function;
import java.util.stream.Stream;
import org.nd4j.autodiff.samediff.SDVariable;
import org.nd4j.linalg.api.buffer.DataType;
import org.nd4j.linalg.api.ndarray.INDArray;
import org.nd4j.shade.jackson.databind.ObjectMapper;

/** Builds small graphs in ND4J, and writes each as NAME.fb, with ND4J's results and gradients in NAME.json. */
public final class Oracle {
  private static final double STEP = 0x1p-9;
  private static final double DIFFERENCE_TOLERANCE = 1e-2;

  private final Path folder;
  private final String only;
  private int failures;

  private Oracle(Path folder, String only) {
    this.folder = folder;
    this.only = only;
  }

  /** Takes the folder to write to, and optionally a pattern for the cases' names. */
  public static void main(String[] args) throws IOException {
    Oracle oracle = new Oracle(Files.createDirectories(Path.of(args[0])), args.length > 1 ? args[1] : ".*");
    ElementCases.addTo(oracle);
    ShapeCases.addTo(oracle);
    LayerCases.addTo(oracle);
    FlowCases.addTo(oracle);
    System.exit(oracle.failures == 0 ? 0 : 1);
  }

  /** {@code build} gives one variable or an array of them. The gradients of the first are recorded too. */
  void add(String name, Function<Case, Object> build) {
    record(name, build, true);
  }

  /** The same without gradients. */
  void forward(String name, Function<Case, Object> build) {
    record(name, build, false);
  }

  private void record(String name, Function<Case, Object> build, boolean withGradients) {
    if (!name.matches(only)) {
      return;
    }
    try {
      Case made = new Case(withGradients);
      Object built = build.apply(made);
      SDVariable[] outputs = built instanceof SDVariable one ? new SDVariable[] {one} : (SDVariable[]) built;
      Map<String, INDArray> results = made.sd.output(copies(made), Stream.of(outputs).map(SDVariable::name).toList());
      made.standIns.forEach((plain, output) -> results.put(output, results.get(plain)));
      List<Object> checks = new ArrayList<>();
      checks.add(Map.of("atol", 2e-5, "inputs", describe(made.inputs), "outputs", describe(results)));
      INDArray first = results.get(outputs[0].name());
      boolean differentiates = withGradients && first.dataType() == DataType.FLOAT && !made.variables.isEmpty();
      if (differentiates) {
        // ND4J's loss ops ignore the gradient that reaches them.
        double spread = made.sd.getVariableOutputOp(outputs[0].name()).opName().contains("_loss") ? 0 : 0.5;
        SDVariable weights = made.sd.constant(made.uniform(1 - spread, 1 + spread, first.shape()));
        made.sd.setLossVariables(outputs[0].mul(weights).sum("loss"));
      }
      made.sd.save(folder.resolve(name + ".fb").toFile(), false);
      if (differentiates) {
        checks.add(gradients(name, made));
      }
      new ObjectMapper().writeValue(folder.resolve(name + ".json").toFile(),
          Map.of("file", name + ".fb", "cases", checks));
    } catch (IOException | RuntimeException error) {
      failures++;
      System.err.println(name + " failed: " + summary(error));
    }
  }

  /** ND4J's gradients where central differences of its own results bear them out, and else those differences. */
  private static Object gradients(String name, Case made) {
    Map<String, INDArray> differences = new LinkedHashMap<>();
    made.variables.forEach(variable -> differences.put(variable, differences(made, variable)));
    Map<String, INDArray> chosen = differences;
    try {
      Map<String, INDArray> own = made.sd.calculateGradients(copies(made), made.variables);
      if (made.variables.stream().allMatch(variable -> agree(own.get(variable), differences.get(variable)))) {
        chosen = own;
      } else {
        System.out.println(name + ": ND4J's gradient disagrees with central differences");
      }
    } catch (RuntimeException error) {
      System.out.println(name + ": ND4J has no gradient");
    }
    return Map.of("inputs", describe(made.inputs), "gradients_of", "loss", "gradient_tol",
        chosen == differences ? DIFFERENCE_TOLERANCE : 1e-4, "gradients", describe(chosen));
  }

  private static boolean agree(INDArray gradient, INDArray differences) {
    return gradient.sub(differences).amaxNumber().doubleValue()
        <= DIFFERENCE_TOLERANCE * Math.max(differences.amaxNumber().doubleValue(), 0.05);
  }

  private static INDArray differences(Case made, String variable) {
    INDArray values = made.sd.getArrForVarName(variable);
    INDArray slopes = values.like();
    for (long i = 0; i < values.length(); i++) {
      double value = values.data().getDouble(i);
      double rise = 0;
      for (int side : new int[] {1, -1}) {
        values.data().put(i, value + side * STEP);
        rise += side * made.sd.outputSingle(copies(made), "loss").getDouble(0);
      }
      values.data().put(i, value);
      slopes.data().put(i, rise / (2 * STEP));
    }
    return slopes;
  }

  private static String summary(Exception error) {
    return error.toString().lines().findFirst().orElse("");
  }

  /** Some of ND4J's ops write to their inputs. */
  private static Map<String, INDArray> copies(Case made) {
    Map<String, INDArray> copies = new LinkedHashMap<>();
    made.inputs.forEach((name, value) -> copies.put(name, value.dup()));
    return copies;
  }

  private static Map<String, Object> describe(Map<String, INDArray> arrays) {
    Map<String, Object> described = new LinkedHashMap<>();
    arrays.forEach((name, array) -> {
      String type = switch (array.dataType()) {
        case FLOAT -> "float32";
        case DOUBLE -> "float64";
        case HALF -> "float16";
        case BYTE -> "int8";
        case SHORT -> "int16";
        case INT -> "int32";
        case LONG -> "int64";
        case UBYTE -> "uint8";
        default -> array.dataType().name().toLowerCase(Locale.ROOT);
      };
      Object data = new int[0];
      if (!array.isEmpty()) {
        INDArray flat = array.dup('c').reshape(array.length());
        data = type.equals("float32") ? flat.toFloatVector() : flat.castTo(DataType.DOUBLE).toDoubleVector();
      }
      described.put(name, Map.of("dtype", type, "shape", array.shape(), "data", data));
    });
    return described;
  }
}
