package dev.spindle.benchmarks;

import ai.onnxruntime.OnnxTensor;
import ai.onnxruntime.OrtEnvironment;
import ai.onnxruntime.OrtException;
import ai.onnxruntime.OrtSession;
import dev.spindle.DataType;
import dev.spindle.Model;
import dev.spindle.NDArray;
import dev.spindle.RunOptions;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.FloatBuffer;
import java.nio.file.Path;
import java.util.Map;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.BenchmarkMode;
import org.openjdk.jmh.annotations.Mode;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.State;

/** One Relu on 16 floats: from a float[] to a float[], and between direct buffers that are set up once. */
@State(Scope.Thread)
@BenchmarkMode(Mode.AverageTime)
public class TinyCall {
  private static final String FILE = "build/java/tiny.onnx";
  private static final long[] SHAPE = {1, 16};

  private final float[] values = Compare.random(16);

  private static FloatBuffer direct() {
    return ByteBuffer.allocateDirect(64).order(ByteOrder.nativeOrder()).asFloatBuffer().put(0, Compare.random(16));
  }

  /** Spindle's side. */
  @State(Scope.Thread)
  public static class Ours {
    final Model model = Model.load(Path.of(FILE));
    final Map<String, NDArray> inputs = Map.of("x", NDArray.wrap(direct(), DataType.FLOAT32, SHAPE));
    final RunOptions into = RunOptions.DEFAULT.output("y", NDArray.wrap(direct(), DataType.FLOAT32, SHAPE));
  }

  /** ONNX Runtime's side, on one thread, which is its fastest here. */
  @State(Scope.Thread)
  public static class Peer {
    final OrtEnvironment environment = OrtEnvironment.getEnvironment();
    OrtSession session;
    Map<String, OnnxTensor> inputs;
    Map<String, OnnxTensor> outputs;

    @Setup
    public void open() throws OrtException {
      OrtSession.SessionOptions options = new OrtSession.SessionOptions();
      options.setIntraOpNumThreads(1);
      session = environment.createSession(FILE, options);
      inputs = Map.of("x", OnnxTensor.createTensor(environment, direct(), SHAPE));
      outputs = Map.of("y", OnnxTensor.createTensor(environment, direct(), SHAPE));
    }
  }

  @Benchmark
  public float[] heapSpindle(Ours ours) {
    return ours.model.run(Map.of("x", NDArray.of(values, SHAPE))).get("y").toFloatArray();
  }

  @Benchmark
  public float[] heapPeer(Peer peer) throws OrtException {
    try (OnnxTensor x = OnnxTensor.createTensor(peer.environment, FloatBuffer.wrap(values), SHAPE);
        OrtSession.Result result = peer.session.run(Map.of("x", x))) {
      return ((OnnxTensor) result.get(0)).getFloatBuffer().array();
    }
  }

  @Benchmark
  public Object directSpindle(Ours ours) {
    return ours.model.run(ours.inputs, ours.into);
  }

  @Benchmark
  public void directPeer(Peer peer) throws OrtException {
    peer.session.run(peer.inputs, peer.outputs).close();
  }
}
