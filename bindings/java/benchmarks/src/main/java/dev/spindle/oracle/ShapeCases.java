package dev.spindle.oracle;

import java.util.List;
import org.nd4j.autodiff.samediff.SDIndex;
import org.nd4j.autodiff.samediff.SDVariable;
import org.nd4j.enums.PadMode;
import org.nd4j.enums.PartitionMode;
import org.nd4j.linalg.api.buffer.DataType;
import org.nd4j.linalg.factory.Nd4j;

/** Shapes, indexing, stored arrays and products. */
final class ShapeCases {
  private ShapeCases() {}

  static void addTo(Oracle o) {
    o.add("reshape", c -> c.x(2, 3, 4).reshape(-1, 6));
    o.add("reshapeInput", c -> c.sd.reshape(c.x(2, 3, 4), c.sd.constant(Nd4j.createFromArray(4L, 6L))));
    o.forward("reshapeF", c -> c.op("reshape", c.x(2, 3, 4)).i(-'f', 4, 6).out());
    o.add("permute", c -> c.x(2, 3, 4).permute(2, 0, 1));
    o.add("permuteInput", c -> c.sd.permute(c.x(2, 3, 4), c.ints(1, 2, 0)));
    o.add("transpose", c -> c.sd.transpose(c.x(2, 3)));
    o.add("concat", c -> c.sd.concat(1, c.x(2, 3), c.x(2, 1)));
    o.forward("concatAxisInput", c -> c.op("concat", c.x(2, 3), c.x(2, 1), c.sd.constant(-1)).b(true).out());
    o.add("stack", c -> c.sd.stack(1, c.x(2, 3), c.x(2, 3)));
    o.add("unstack", c -> c.sd.unstack(c.x(2, 3, 4), 1, 3));
    o.add("split", c -> c.sd.split(c.x(2, 6), 3, 1));
    o.forward("splitAxisInput", c -> c.op("split", c.sd.constant(1), c.x(2, 6)).i(2).all(2));
    o.forward("splitV", c -> c.sd.splitV(c.x(2, 6), c.ints(1, 5), 2, 1));
    o.forward("splitVAxisInput", c -> c.op("split_v", c.x(2, 6), c.ints(2, 4), c.sd.constant(1)).all(2));
    o.add("expandDims", c -> c.sd.expandDims(c.x(2, 3), -1));
    o.add("squeeze", c -> c.sd.squeeze(c.x(2, 1, 3), 1));
    o.add("tile", c -> c.sd.tile(c.x(2, 3), 2, 2));
    o.add("tileInput", c -> c.sd.tile(c.x(2, 3), c.ints(1, 2)));
    o.forward("repeat", c -> c.op("repeat", c.x(2, 3)).i(2, 1).out());
    o.forward("broadcastTo", c -> c.op("broadcast_to", c.x(3, 1), c.ints(2, 3, 4)).out());
    o.forward("flatten", c -> c.sd.flatten(new SDVariable[] {c.x(2, 3), c.x(2)}, "c"));
    o.add("gather", c -> c.sd.gather(c.x(3, 4), new int[] {3, 0, 3}, 1));
    o.add("gatherInput", c -> c.sd.gather(c.x(3, 4), c.ints(2, 0), 0));
    o.forward("gatherMatrix", c -> c.sd.gather(c.x(3, 4), c.ints(new int[][] {{0, 1}, {2, 2}}), 1));
    o.forward("gatherAxisInput", c -> c.op("gather", c.x(3, 4), c.ints(2, 0), c.sd.constant(1)).out());
    o.add("gatherNd", c -> c.sd.gatherNd(c.x(3, 4, 2), c.ints(new int[][] {{0, 1}, {2, 3}})));
    o.forward("embeddingLookup", c -> c.sd.math.embeddingLookup(c.x(4, 3), c.ints(3, 1), PartitionMode.MOD));
    o.add("scatterAdd", c -> c.sd.scatterAdd(c.x(4, 3), c.ints(2, 0), c.positive(2, 3)));
    o.add("scatterSub", c -> c.sd.scatterSub(c.x(4, 3), c.ints(2, 0), c.positive(2, 3)));
    o.add("scatterMul", c -> c.sd.scatterMul(c.x(4, 3), c.ints(2, 0), c.positive(2, 3)));
    o.add("scatterDiv", c -> c.sd.scatterDiv(c.x(4, 3), c.ints(2, 0), c.positive(2, 3)));
    o.add("scatterMax", c -> c.sd.scatterMax(c.x(4, 3), c.ints(2, 0), c.positive(2, 3)));
    o.add("scatterMin", c -> c.sd.scatterMin(c.x(4, 3), c.ints(2, 0), c.positive(2, 3)));
    o.forward("scatter_upd", c -> c.op("scatter_upd", c.x(4, 3), c.ints(2, 0), c.x(2, 3)).out());
    for (String op : List.of("scatter_nd_update", "scatter_nd_add", "scatter_nd_sub")) {
      o.forward(op, c -> c.op(op, c.x(3, 4, 2), c.ints(new int[][] {{0, 1}, {2, 3}}), c.x(2, 2)).out());
    }
    o.forward("scatter_nd", c -> c.op("scatter_nd", c.ints(new int[][] {{0}, {2}, {0}}), c.x(3, 2), c.ints(4,
        2)).out());
    o.add("segmentSum", c -> c.sd.segmentSum(c.x(5, 2), c.ints(0, 0, 1, 2, 2)));
    o.forward("segmentSumGap", c -> c.sd.segmentSum(c.x(3, 2), c.ints(0, 0, 2)));
    o.add("segmentMean", c -> c.sd.segmentMean(c.x(5, 2), c.ints(0, 0, 1, 2, 2)));
    o.forward("segmentMeanGap", c -> c.sd.segmentMean(c.x(3, 2), c.ints(0, 0, 2)));
    o.add("segmentMax", c -> c.sd.segmentMax(c.x(5, 2), c.ints(0, 0, 1, 2, 2)));
    o.forward("segmentMaxGap", c -> c.sd.segmentMax(c.x(3, 2), c.ints(0, 0, 2)));
    o.add("segmentMin", c -> c.sd.segmentMin(c.x(5, 2), c.ints(0, 0, 1, 2, 2)));
    o.forward("segmentMinGap", c -> c.sd.segmentMin(c.x(3, 2), c.ints(0, 0, 2)));
    o.add("segmentProd", c -> c.sd.segmentProd(c.x(5, 2), c.ints(0, 0, 1, 2, 2)));
    o.forward("segmentProdGap", c -> c.sd.segmentProd(c.x(3, 2), c.ints(0, 0, 2)));
    o.add("unsortedSegmentSum", c -> c.sd.unsortedSegmentSum(c.x(5, 2), c.ints(2, 0, 1, 0, 2), 3));
    o.forward("unsortedSegmentSumGap", c -> c.sd.unsortedSegmentSum(c.x(3, 2), c.ints(2, 0, 2), 3));
    o.add("unsortedSegmentMean", c -> c.sd.unsortedSegmentMean(c.x(5, 2), c.ints(2, 0, 1, 0, 2), 3));
    o.forward("unsortedSegmentMeanGap", c -> c.sd.unsortedSegmentMean(c.x(3, 2), c.ints(2, 0, 2), 3));
    o.add("unsortedSegmentMax", c -> c.sd.unsortedSegmentMax(c.x(5, 2), c.ints(2, 0, 1, 0, 2), 3));
    o.forward("unsortedSegmentMaxGap", c -> c.sd.unsortedSegmentMax(c.x(3, 2), c.ints(2, 0, 2), 3));
    o.add("unsortedSegmentMin", c -> c.sd.unsortedSegmentMin(c.x(5, 2), c.ints(2, 0, 1, 0, 2), 3));
    o.forward("unsortedSegmentMinGap", c -> c.sd.unsortedSegmentMin(c.x(3, 2), c.ints(2, 0, 2), 3));
    o.add("unsortedSegmentProd", c -> c.sd.unsortedSegmentProd(c.x(5, 2), c.ints(2, 0, 1, 0, 2), 3));
    o.forward("unsortedSegmentProdGap", c -> c.sd.unsortedSegmentProd(c.x(3, 2), c.ints(2, 0, 2), 3));
    o.add("unsortedSegmentSqrtN", c -> c.sd.unsortedSegmentSqrtN(c.x(5, 2), c.ints(2, 0, 1, 0, 2), 3));
    o.forward("unsortedSegmentSqrtNGap", c -> c.sd.unsortedSegmentSqrtN(c.x(3, 2), c.ints(2, 0, 2), 3));
    o.add("slice", c -> c.sd.slice(c.x(3, 4), new int[] {1, 1}, 2, 2));
    o.forward("sliceInput", c -> c.sd.slice(c.x(3, 4), c.ints(1, 0), c.ints(-1, 3)));
    o.add("stridedSlice", c -> c.sd.stridedSlice(c.x(4, 6), new long[] {0, 1}, new long[] {3, 6}, 1, 2));
    o.forward("stridedSliceMasks", c -> c.op("strided_slice", c.x(3, 4, 5)).i(1, 0, 4, 0, 2, 2, 1, 2, 2, 2, 3, 1, 1,
        1).out());
    o.forward("stridedSliceNewAxis", c -> c.op("strided_slice", c.x(3, 4)).i(0, 0, 0, 2, 0, 1, 0, 1, 3, 0, 3, 1, 1,
        1).out());
    o.forward("stridedSliceInputs", c -> c.sd.stridedSlice(c.x(4, 6), c.ints(1, 0), c.ints(3, 5), c.ints(1, 2)));
    o.add("index", c -> c.x(3, 4, 5).get(SDIndex.all(), SDIndex.point(2), SDIndex.interval(1, 4)));
    o.forward("indexLast", c -> c.x(3, 4).get(SDIndex.all(), SDIndex.point(-1)));
    o.add("pad", c -> c.sd.nn.pad(c.x(2, 3), c.ints(new int[][] {{1, 0}, {2, 1}}), 0.5));
    o.forward("padReflect", c -> c.sd.nn.pad(c.x(2, 3), c.ints(new int[][] {{1, 0}, {2, 1}}), PadMode.REFLECT, 0));
    o.forward("padSymmetric", c -> c.sd.nn.pad(c.x(2, 3), c.ints(new int[][] {{1, 0}, {2, 1}}), PadMode.SYMMETRIC, 0));
    o.add("mirrorPad0", c -> c.op("mirror_pad", c.x(2, 3), c.ints(new int[][] {{1, 0}, {2, 1}})).i(0).out());
    o.forward("mirrorPad1", c -> c.op("mirror_pad", c.x(2, 3), c.ints(new int[][] {{1, 0}, {2, 1}})).i(1).out());
    o.add("reverse", c -> c.sd.reverse(c.x(2, 3, 4), 0, 2));
    o.forward("reverseInput", c -> c.op("reverse", c.x(2, 3), c.ints(1)).out());
    o.add("reverseSequence", c -> c.sd.reverseSequence(c.x(3, 4, 2), c.ints(4, 2, 3), 1, 0));
    o.forward("sequenceMask", c -> c.sd.sequenceMask(c.ints(1, 3, 2), 4, DataType.FLOAT));
    o.forward("sequenceMaskLongest", c -> c.sd.sequenceMask(c.ints(1, 3, 2), DataType.FLOAT));
    o.forward("oneHot", c -> c.sd.oneHot(c.ints(0, 2, 1), 4));
    o.forward("oneHotAxis", c -> c.sd.oneHot(c.ints(new int[][] {{0, 2}, {1, -1}}), 3, 1, 5, -1, DataType.DOUBLE));
    o.forward("shape", c -> c.sd.shape(c.x(2, 3)));
    o.forward("size", c -> c.sd.size(c.x(2, 3)));
    o.forward("rank", c -> c.sd.rank(c.x(2, 3)));
    o.forward("sizeAt", c -> c.sd.sizeAt(c.x(2, 3), -1));
    o.forward("fill", c -> c.sd.fill(c.ints(2, 3), DataType.DOUBLE, 1.5));
    o.forward("zerosLike", c -> c.sd.zerosLike(c.x(2, 3)));
    o.forward("onesLike", c -> c.sd.onesLike(c.x(2, 3), DataType.INT32));
    o.forward("range", c -> c.sd.range(1, 4, 0.5, DataType.FLOAT));
    o.forward("rangeInputs", c -> c.sd.range(c.sd.constant(1), c.sd.constant(9), c.sd.constant(3), DataType.INT32));
    o.forward("linspace", c -> c.sd.linspace(DataType.FLOAT, 1, 3, 5));
    o.forward("linspaceInputs", c -> c.sd.linspace(c.sd.constant(1f), c.sd.constant(3f), c.sd.constant(5),
        DataType.FLOAT));
    o.forward("assign", c -> c.op("assign", c.x(2, 3), c.x(3)).out());
    o.add("identity", c -> c.sd.identity(c.x(2, 3)));
    o.forward("identityN", c -> c.op("identity_n", c.x(2), c.x(3)).all(2));
    o.forward("stopGradient", c -> c.op("stop_gradient", c.x(2)).out());
    o.forward("eye", c -> c.sd.math.eye(2, 3));
    o.forward("diag", c -> c.sd.math.diag(c.x(3)));
    o.add("diagPart", c -> c.sd.math.diagPart(c.x(3, 3)));
    o.add("trace", c -> c.sd.math.trace(c.x(2, 3, 3)));
    o.forward("dynamicShape", c -> c.sd.reshape(c.x(6), c.sd.shape(c.x(3, 2))));
    o.forward("fOrder", c -> c.x(2, 3).add(c.sd.constant(c.uniform(0, 1, 2, 3).dup('f'))));
    for (DataType type : List.of(DataType.FLOAT16, DataType.BFLOAT16, DataType.DOUBLE, DataType.INT8, DataType.INT16,
        DataType.INT64, DataType.UINT8, DataType.UINT16, DataType.UINT32, DataType.UINT64, DataType.BOOL)) {
      o.forward("stored" + type, c -> c.sd.constant(c.uniform(0, 99, 2, 3).castTo(type)).castTo(DataType.FLOAT));
    }

    o.add("matmul", c -> c.sd.mmul(c.x(2, 3), c.w(3, 4)));
    o.add("matmulTransposed", c -> c.sd.mmul(c.x(3, 2), c.w(4, 3), true, true, true));
    o.add("matmulBatched", c -> c.sd.mmul(c.x(2, 2, 3), c.w(2, 3, 4)));
    o.forward("matmulVector", c -> c.sd.mmul(c.x(2, 3), c.w(3)));
    o.forward("matmulAlpha", c -> c.op("matmul", c.x(2, 3), c.w(3, 4)).t(2, 0).out());
    o.add("tensormmul", c -> c.op("tensormmul", c.x(2, 3, 4), c.w(4, 5, 2)).i(2, 2, 0, 2, 0, 2).out());
    o.add("tensorMmul", c -> c.sd.tensorMmul(c.x(2, 3, 4), c.w(4, 5), new int[] {2}, 0));
    o.forward("batchMmul", c -> c.op("batched_gemm", c.x(2), c.x(2).mul(0), inFOrder(c, 1, 3), inFOrder(c, 1, 3),
        inFOrder(c, 3, 4), inFOrder(c, 3, 4)).i(0, 0, 1, 4, 3, 1, 3, 1, 2).all(2));
    o.add("linear", c -> c.sd.nn.linear(c.x(2, 3), c.w(3, 4), c.w(4)));
    o.forward("linearTransposed", c -> c.op("xw_plus_b", c.x(2, 3), c.w(4, 3), c.w(4)).i(1).out());
    o.add("reluLayer", c -> c.sd.nn.reluLayer(c.x(2, 3), c.w(3, 4), c.w(4)));
    o.add("biasAdd", c -> c.sd.nn.biasAdd(c.x(2, 3, 2, 4), c.w(4), false));
    o.add("biasAddChannelsFirst", c -> c.sd.nn.biasAdd(c.x(2, 3, 2, 4), c.w(3), true));
    o.forward("inverse", c -> c.sd.math.matrixInverse(c.x(3, 3)));
    o.forward("determinant", c -> c.sd.math.matrixDeterminant(c.x(3, 3)));
  }

  private static SDVariable inFOrder(Case c, long... shape) {
    return c.sd.constant(c.uniform(-1, 1, shape).dup('f'));
  }
}
