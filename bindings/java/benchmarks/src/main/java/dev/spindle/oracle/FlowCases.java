package dev.spindle.oracle;

import java.util.function.UnaryOperator;
import org.nd4j.autodiff.samediff.SDVariable;
import org.nd4j.autodiff.samediff.SameDiff;
import org.nd4j.linalg.api.buffer.DataType;
import org.nd4j.linalg.api.ops.impl.shape.tensorops.TensorArray;

/** Branches, loops and tensor arrays. */
final class FlowCases {
  private FlowCases() {}

  static void addTo(Oracle o) {
    for (int limit : new int[] {0, 3, 9}) {
      o.forward("branch" + limit, c -> branch(c.sd, c.positive(2, 3), limit));
      o.forward("nestedBranches" + limit, c -> {
        SDVariable x = c.positive(2, 3);
        return c.sd.ifCond(sd -> x.sum().gt(1.0 * limit), sd -> branch(sd, x.add(1), 4 * limit), sd -> x);
      });
      o.forward("constantBranch" + limit, c -> {
        SDVariable x = c.positive();
        // ND4J itself takes the constant either way.
        return c.sameAs(c.sd.ifCond(sd -> x.lt(limit), sd -> sd.constant(7f), sd -> x.neg()),
            limit == 0 ? x.neg() : x.mul(0).add(7));
      });
      o.forward("loop" + limit, c -> {
        SDVariable step = c.x(2, 3);
        return repeat(c.sd, c.x(2, 3), limit, x -> x.mul(0.5).add(step));
      });
      o.forward("nestedLoops" + limit, c -> {
        SDVariable start = c.x(3);
        return c.sameAs(repeat(c.sd, start, 3, x -> repeat(c.sd, x, limit, y -> y.add(1)).neg()),
            start.add(limit).neg());
      });
      o.forward("branchInLoop" + limit, c -> repeat(c.sd, c.positive(3), 4, x -> branch(c.sd, x, limit)));
      o.forward("loopInBranch" + limit, c -> {
        SDVariable x = c.positive(2, 3);
        return c.sameAs(c.sd.ifCond(sd -> x.sum().gt(limit), sd -> repeat(sd, x, 3, y -> y.mul(2)), sd -> x.neg()),
            c.sd.where(x.mul(8), x.neg(), x.mul(0).add(x.sum()).gt(limit)));
      });
    }
    o.forward("arrayStack", c -> {
      TensorArray list = c.sd.tensorArray(DataType.FLOAT);
      SDVariable first = c.w(2, 3);
      return list.stack(list.write(list.write(first, 1, first), 0, c.w(2, 3)));
    });
    o.forward("arrayGather", c -> {
      TensorArray list = c.sd.tensorArray(DataType.FLOAT);
      SDVariable rows = c.w(3, 2);
      return list.gather(list.unstack(rows, rows), 2, 0);
    });
    // As TensorFlow writes a map over rows.
    o.forward("arraysInLoop", c -> {
      SDVariable rows = c.x(3, 2);
      SDVariable[] from = c.op("create_list", c.sd.constant(3)).all(2);
      SDVariable[] to = c.op("create_list", c.sd.constant(3)).all(2);
      SDVariable filled = c.op("scatter_list", from[0], c.ints(0, 1, 2), rows, from[1]).out();
      SDVariable flow = c.sd.whileLoop(new SDVariable[] {c.sd.constant(0), to[1]}, (sd, values) -> values[0].lt(3),
          (sd, values) -> {
            SDVariable row = c.op("read_list", from[0], values[0], filled).out();
            return new SDVariable[] {values[0].add(1),
                c.op("write_list", to[0], values[0], row.mul(2), values[1]).out()};
          })[1];
      return c.sameAs(c.op("gather_list", to[0], c.ints(0, 1, 2), flow).out(), rows.mul(2));
    });
    o.forward("arrayRead", c -> {
      TensorArray list = c.sd.tensorArray(DataType.FLOAT);
      SDVariable written = list.write(list.write(list.getVar(), 0, c.w(2)), 1, c.w(3));
      SDVariable item = list.read(1);
      item.addControlDependency(written);
      return new SDVariable[] {item, list.size(written)};
    });
  }

  private static SDVariable branch(SameDiff graph, SDVariable x, double limit) {
    return graph.ifCond(sd -> x.sum().lt(limit), sd -> x.mul(2), sd -> x.sub(1));
  }

  private static SDVariable repeat(SameDiff graph, SDVariable x, double turns, UnaryOperator<SDVariable> body) {
    return graph.whileLoop(new SDVariable[] {graph.constant(0f), x}, (sd, values) -> values[0].lt(turns),
        (sd, values) -> new SDVariable[] {values[0].add(1), body.apply(values[1])})[1];
  }
}
