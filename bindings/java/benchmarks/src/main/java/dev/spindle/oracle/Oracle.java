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

  /** {@code build} gives one variable or an array of them. Gradients are recorded where ND4J can compute them. */
  void add(String name, Function<Case, Object> build) {
    record(name, build, true);
  }

  /** For ops that have no gradient, or whose gradient in ND4J disagrees with central differences. */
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
        made.sd.setLossVariables(outputs[0].mul(made.sd.constant(made.uniform(0.5, 1.5, first.shape()))).sum("loss"));
      }
      made.sd.save(folder.resolve(name + ".fb").toFile(), false);
      if (differentiates) {
        addGradients(name, made, checks);
      }
      new ObjectMapper().writeValue(folder.resolve(name + ".json").toFile(),
          Map.of("file", name + ".fb", "cases", checks));
    } catch (IOException | RuntimeException error) {
      failures++;
      System.err.println(name + " failed: " + summary(error));
    }
  }

  private static void addGradients(String name, Case made, List<Object> checks) {
    try {
      Map<String, INDArray> gradients = made.sd.calculateGradients(copies(made), made.variables);
      checks.add(Map.of("inputs", describe(made.inputs), "gradients_of", "loss", "gradient_tol", 1e-4, "gradients",
          describe(gradients)));
    } catch (RuntimeException error) {
      System.out.println(name + " has no gradient in ND4J: " + summary(error));
    }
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
