package dev.spindle.benchmarks;

import dev.spindle.NDArray;
import org.nd4j.linalg.api.ndarray.INDArray;
import org.nd4j.linalg.factory.Nd4j;
import org.nd4j.linalg.ops.transforms.Transforms;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.BenchmarkMode;
import org.openjdk.jmh.annotations.Mode;
import org.openjdk.jmh.annotations.Param;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.State;

/** Eager ops on square f32 matrices, beside ND4J. */
@State(Scope.Thread)
@BenchmarkMode(Mode.AverageTime)
public class SmallOps {
  @Param({"16", "1024", "1000000"})
  public int elements;

  private int side() {
    return (int) Math.sqrt(elements);
  }

  /** Spindle's side. */
  @State(Scope.Thread)
  public static class Ours {
    NDArray x;
    NDArray y;

    @Setup
    public void fill(SmallOps size) {
      x = NDArray.of(Compare.random(size.elements), size.side(), size.side());
      y = x.dup();
    }
  }

  /** ND4J's side. */
  @State(Scope.Thread)
  public static class Peer {
    INDArray x;
    INDArray y;

    @Setup
    public void fill(SmallOps size) {
      x = Nd4j.create(Compare.random(size.elements), new int[] {size.side(), size.side()});
      y = x.dup();
    }
  }

  @Benchmark
  public Object addSpindle(Ours ours) {
    return ours.x.add(ours.y);
  }

  @Benchmark
  public Object addPeer(Peer peer) {
    return peer.x.add(peer.y);
  }

  @Benchmark
  public Object addInPlaceSpindle(Ours ours) {
    return ours.x.addi(ours.y);
  }

  @Benchmark
  public Object addInPlacePeer(Peer peer) {
    return peer.x.addi(peer.y);
  }

  @Benchmark
  public Object tanhSpindle(Ours ours) {
    return ours.x.tanh();
  }

  @Benchmark
  public Object tanhPeer(Peer peer) {
    return Transforms.tanh(peer.x, true);
  }

  @Benchmark
  public Object sumSpindle(Ours ours) {
    return ours.x.sum();
  }

  @Benchmark
  public Object sumPeer(Peer peer) {
    return peer.x.sum();
  }

  @Benchmark
  public Object matmulSpindle(Ours ours) {
    return ours.x.matmul(ours.y);
  }

  @Benchmark
  public Object matmulPeer(Peer peer) {
    return peer.x.mmul(peer.y);
  }
}
