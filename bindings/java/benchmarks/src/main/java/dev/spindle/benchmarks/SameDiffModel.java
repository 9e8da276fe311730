package dev.spindle.benchmarks;

import dev.spindle.Model;
import dev.spindle.NDArray;
import java.nio.file.Path;
import java.util.Map;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.nd4j.autodiff.samediff.SameDiff;
import org.nd4j.linalg.api.ndarray.INDArray;
import org.nd4j.linalg.factory.Nd4j;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.Param;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.State;

/** One prediction from a SameDiff file, beside ND4J. Each engine gets its own kind of array. */
@State(Scope.Thread)
public class SameDiffModel {
  /** A model, and its input's shape. ND4J cannot load the fourth model, lstm_seq. */
  @Param({"mlp_moon 1x2", "mlp_moon 1024x2", "cnn3d 1x3x8x8x8", "cnn3d 64x3x8x8x8", "lenet_mnist 1x784",
      "lenet_mnist 64x784"})
  public String name;

  Path file() {
    return Path.of(System.getenv().getOrDefault("SPINDLE_TEST_DATA", "../shared/data"), "samediff", "models",
        name.split(" ")[0] + ".fb");
  }

  long[] shape() {
    return Stream.of(name.split(" ")[1].split("x")).mapToLong(Long::parseLong).toArray();
  }

  float[] values() {
    return Compare.random((int) LongStream.of(shape()).reduce(1, Math::multiplyExact));
  }

  /** Spindle's side. */
  @State(Scope.Thread)
  public static class Ours {
    Model model;
    Map<String, NDArray> inputs;

    @Setup
    public void load(SameDiffModel which) {
      model = Model.load(which.file());
      inputs = Map.of("in", NDArray.of(which.values(), which.shape()));
    }
  }

  /** ND4J's side. */
  @State(Scope.Thread)
  public static class Peer {
    SameDiff graph;
    Map<String, INDArray> inputs;

    @Setup
    public void load(SameDiffModel which) {
      graph = SameDiff.load(which.file().toFile(), false);
      inputs = Map.of("in", Nd4j.create(which.values(), which.shape(), 'c'));
    }
  }

  /** Throws unless the two engines agree. */
  static void check(String name) {
    SameDiffModel which = new SameDiffModel();
    which.name = name;
    Ours ours = new Ours();
    ours.load(which);
    Peer peer = new Peer();
    peer.load(which);
    INDArray expected = which.predictPeer(peer).ravel();
    double error = expected.distance2(Nd4j.create(which.predictSpindle(ours).toFloatArray()));
    if (!(error <= 1e-3 * expected.norm2Number().doubleValue())) {
      throw new IllegalStateException(name + ": the results differ by " + error);
    }
  }

  @Benchmark
  public NDArray predictSpindle(Ours ours) {
    return ours.model.run(ours.inputs).get("out");
  }

  @Benchmark
  public INDArray predictPeer(Peer peer) {
    return peer.graph.outputSingle(peer.inputs, "out");
  }
}
