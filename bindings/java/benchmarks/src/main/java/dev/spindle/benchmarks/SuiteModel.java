package dev.spindle.benchmarks;

import dev.spindle.Model;
import dev.spindle.NDArray;
import dev.spindle.ValueInfo;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.Param;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.State;

/** A model of the suite, with heap arrays in and out. */
@State(Scope.Thread)
public class SuiteModel {
  @Param({"resnet18", "resnet50", "squeezenet1_1", "mobilenet_v2", "mobilenet_v3_large", "efficientnet_b0",
      "shufflenet_v2_x1_0", "convnext_tiny", "vit_small_patch16_224", "minilm_128", "minilm_16"})
  public String name;

  private Model model;
  private final Map<String, NDArray> inputs = new HashMap<>();

  static Path file(String name) {
    return Path.of("build/models", name + ".onnx");
  }

  static Path inputFile(String name, ValueInfo input) {
    return Path.of("build/models", name + ".in." + input.name() + ".npy");
  }

  @Setup
  public void load() {
    model = Model.load(file(name));
    model.inputs().forEach(input -> inputs.put(input.name(), NDArray.load(inputFile(name, input))));
  }

  @Benchmark
  public Object run() {
    return model.run(inputs);
  }
}
