package dev.spindle.oracle;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.nd4j.autodiff.loss.LossReduce;
import org.nd4j.autodiff.samediff.SDVariable;
import org.nd4j.enums.DataFormat;
import org.nd4j.linalg.api.ops.impl.layers.convolution.config.Conv1DConfig;
import org.nd4j.linalg.api.ops.impl.layers.convolution.config.Conv2DConfig;
import org.nd4j.linalg.api.ops.impl.layers.convolution.config.Conv3DConfig;
import org.nd4j.linalg.api.ops.impl.layers.convolution.config.DeConv2DConfig;
import org.nd4j.linalg.api.ops.impl.layers.convolution.config.LocalResponseNormalizationConfig;
import org.nd4j.linalg.api.ops.impl.layers.convolution.config.PaddingMode;
import org.nd4j.linalg.api.ops.impl.layers.convolution.config.Pooling2DConfig;
import org.nd4j.linalg.api.ops.impl.layers.convolution.config.Pooling3DConfig;
import org.nd4j.linalg.api.ops.impl.layers.recurrent.config.LSTMDataFormat;
import org.nd4j.linalg.api.ops.impl.layers.recurrent.config.LSTMLayerConfig;
import org.nd4j.linalg.api.ops.impl.layers.recurrent.weights.LSTMLayerWeights;

/** Convolution, pooling, normalisation, losses, attention and recurrent layers. */
final class LayerCases {
  private LayerCases() {}

  static void addTo(Oracle o) {
    for (PaddingMode mode : PaddingMode.values()) {
      o.add("conv1d" + mode, c -> c.sd.cnn.conv1d(c.x(2, 2, 7), c.w(3, 2, 3), c.w(3),
          Conv1DConfig.builder().k(3).s(2).p(0).d(1).paddingMode(mode).build()));
    }
    o.add("conv2d", c -> c.sd.cnn.conv2d(c.x(1, 2, 5, 5), c.w(3, 2, 2, 3), c.w(3), window().pH(1).build()));
    o.add("conv2dSame", c -> c.sd.cnn.conv2d(c.x(1, 5, 5, 2), c.w(3, 2, 2, 3), same().dataFormat("NHWC").build()));
    o.forward("conv2dOIYX", c -> c.op("conv2d", c.x(1, 2, 5, 5), c.w(3, 2, 3, 2)).i(3, 2, 1, 1, 0, 0, 2, 1, 0, 0,
        1).out());
    o.forward("conv2dOYXI", c -> c.op("conv2d", c.x(1, 2, 5, 5), c.w(3, 3, 2, 2)).i(3, 2, 1, 1, 0, 0, 1, 1, 1, 0,
        2).out());
    o.forward("conv2dLongStride", c -> c.op("conv2d", c.x(1, 1, 8, 8), c.w(1, 1, 1, 2)).i(1, 1, 4, 4, 0, 0, 1, 1, 1,
        0).out());
    o.add("conv3d", c -> c.sd.cnn.conv3d(c.x(1, 2, 3, 3, 3), c.w(2, 2, 2, 2, 3), c.w(3),
        Conv3DConfig.builder().kD(2).kH(2).kW(2).dataFormat("NCDHW").biasUsed(true).build()));
    o.add("depthwise", c -> c.sd.cnn.depthWiseConv2d(c.x(1, 2, 5, 5), c.w(3, 2, 2, 2), c.w(4), same().build()));
    o.add("separable", c -> c.sd.cnn.separableConv2d(c.x(1, 2, 5, 5), c.w(3, 2, 2, 2), c.w(1, 1, 4, 3), c.w(3),
        window().build()));
    o.forward("separableBiasOnly", c -> c.op("sconv2d", c.x(1, 2, 4, 4), c.w(2, 2, 2, 1), c.w(2)).i(2, 2, 1, 1, 0, 0,
        1, 1, 0).out());
    o.forward("pointwise", c -> c.op("pointwise_conv2d", c.x(1, 3, 3, 2), c.w(1, 1, 2, 3), c.w(3)).i(1).out());
    o.add("deconv2d", c -> c.sd.cnn.deconv2d(c.x(1, 2, 3, 3), c.w(3, 2, 3, 2), c.w(3),
        DeConv2DConfig.builder().kH(3).kW(2).sH(2).sW(1).build()));
    o.add("deconv2dSame", c -> c.op("deconv2d", c.x(1, 3, 3, 2), c.w(3, 3, 3, 2)).i(3, 3, 2, 2, 0, 0, 1, 1, 1,
        1).out());
    o.forward("deconv3d", c -> c.op("deconv3d", c.x(1, 2, 2, 2, 2), c.w(2, 2, 2, 3, 2)).i(2, 2, 2, 1, 2, 1, 0, 0, 0, 1,
        1, 1, 0, 0).out());
    for (int same = 0; same < 2; same++) {
      long[] args = {3, 3, 2, 2, 0, 0, 1, 1, same, 1};
      int n = 2 + same;
      o.forward("deconv2d_tf" + same,
          c -> c.op("deconv2d_tf", c.ints(1, n + 3, n + 3, 2), c.w(3, 3, 2, 3), c.x(1, n, n, 3)).i(args).out());
    }
    o.add("maxPool", c -> c.sd.cnn.maxPooling2d(c.x(1, 2, 5, 5), pool().build()));
    o.add("maxPoolSame", c -> c.sd.cnn.maxPooling2d(c.x(1, 5, 5, 2),
        pool().paddingMode(PaddingMode.SAME).isNHWC(true).build()));
    o.add("avgPool", c -> c.sd.cnn.avgPooling2d(c.x(1, 2, 5, 5), pool().pH(1).build()));
    o.forward("avgPoolWhole", c -> c.op("avgpool2d", c.x(1, 2, 5, 5)).i(3, 2, 2, 2, 0, 0, 1, 1, 1, 1, 0).out());
    o.add("pnormPool", c -> c.op("pnormpool2d", c.x(1, 2, 5, 5)).i(3, 2, 2, 2, 0, 0, 1, 1, 0, 3, 0).out());
    o.add("maxPool3d", c -> c.sd.cnn.maxPooling3d(c.x(1, 2, 3, 4, 4), pool3d()));
    o.add("avgPool3d", c -> c.sd.cnn.avgPooling3d(c.x(1, 2, 3, 4, 4), pool3d()));
    o.add("im2col", c -> c.sd.cnn.im2Col(c.x(1, 2, 4, 4), window().build()));
    o.forward("col2im", c -> c.op("col2im", c.x(1, 2, 2, 2, 3, 3)).i(1, 1, 0, 0, 4, 4, 1, 1, 0).out());
    o.add("upsampling", c -> c.sd.cnn.upsampling2d(c.x(1, 2, 2, 3), 2, 3, true));
    o.add("upsamplingChannelsLast", c -> c.sd.cnn.upsampling2d(c.x(1, 2, 2, 3), 2, 2, false));
    o.add("upsampling3d", c -> c.sd.cnn.upsampling3d(c.x(1, 2, 2, 2, 2), true, 2, 1, 2));
    for (String op : List.of("resize_bilinear", "resize_nearest_neighbor")) {
      o.forward(op, c -> c.op(op, c.x(1, 3, 4, 2)).i(5, 3).out());
      o.forward(op + "Corners", c -> c.op(op, c.x(1, 3, 4, 2), c.ints(5, 7)).b(true, false).out());
      o.forward(op + "HalfPixel", c -> c.op(op, c.x(1, 3, 4, 2), c.ints(5, 7)).b(false, true).out());
    }
    for (DataFormat format : DataFormat.values()) {
      o.add("spaceToDepth" + format, c -> c.sd.cnn.spaceToDepth(c.x(1, 2, 4, 2), 2, format));
      o.add("depthToSpace" + format, c -> c.sd.cnn.depthToSpace(c.x(1, 8, 2, 8), 2, format));
    }

    o.add("softmaxAxis", c -> c.sd.nn.softmax(c.x(2, 3, 4), 1));
    o.add("logSoftmaxAxis", c -> c.sd.nn.logSoftmax(c.x(3, 4), 0));
    o.add("batchNorm", c -> c.sd.nn.batchNorm(c.x(2, 3, 4), c.w(3), c.positive(3), c.w(3), c.w(3), 0.01, 1));
    o.forward("batchNormPlain", c -> c.op("batchnorm", c.x(2, 3), c.w(3), c.positive(3)).i(0, 0).t(0.01).out());
    o.forward("fusedBatchNorm", c -> c.op("fused_batch_norm", c.x(2, 2, 2, 3), c.w(3), c.w(3), c.w(3),
        c.positive(3)).i(0, 0).all(3));
    o.add("fusedBatchNormTraining", c -> c.op("fused_batch_norm", c.x(2, 2, 2, 3), c.w(3), c.w(3)).i(0,
        1).t(0.01).all(3));
    o.forward("fusedBatchNormChannelsFirst", c -> c.op("fused_batch_norm", c.x(2, 3, 2, 2), c.w(3), c.w(3)).i(1,
        1).all(3));
    o.add("layerNorm", c -> c.sd.nn.layerNorm(c.x(2, 3, 4), c.w(4), c.w(4), false, 2));
    o.add("layerNormChannelsFirst", c -> c.sd.nn.layerNorm(c.x(2, 3, 2, 2), c.w(3), true, 1, 2, 3));
    o.add("lrn", c -> c.sd.cnn.localResponseNormalization(c.x(1, 2, 2, 5),
        LocalResponseNormalizationConfig.builder().alpha(0.5).beta(0.75).bias(2).depth(1).build()));
    o.forward("dropoutKeepingAll", c -> c.sd.nn.dropout(c.x(2, 3), 1));
    o.forward("dropoutInvertedKeepingAll", c -> c.sd.nn.dropoutInverted(c.x(2, 3), 1));

    for (LossReduce how : LossReduce.values()) {
      o.add("absolute" + how, c -> c.sd.loss.absoluteDifference(c.x(3, 4), c.x(3, 4), c.labels(3, 1).mul(2), how));
      o.add("squared" + how, c -> c.sd.loss.meanSquaredError(c.x(3, 4), c.x(3, 4), null, how));
      o.add("softmaxLoss" + how, c -> c.sd.loss.softmaxCrossEntropy(c.labels(3, 4), c.x(3, 4),
          how == LossReduce.NONE ? null : c.labels(3), how, 0));
      o.add("cosineLoss" + how, c -> c.sd.loss.cosineDistance(c.x(3, 4), c.x(3, 4), c.labels(3, 1), how, 1));
    }
    o.add("softmaxLossSmoothed", c -> c.sd.loss.softmaxCrossEntropy(c.labels(3, 4), c.x(3, 4), null, LossReduce.SUM,
        0.2));
    o.add("sigmoidLoss", c -> c.sd.loss.sigmoidCrossEntropy(c.labels(3, 4), c.x(3, 4), null, LossReduce.SUM, 0.2));
    o.add("hinge", c -> c.sd.loss.hingeLoss(c.labels(3, 4), c.x(3, 4), null));
    o.add("huber", c -> c.sd.loss.huberLoss(c.x(3, 4), c.x(3, 4), null, 0.8));
    o.add("logLoss", c -> c.sd.loss.logLoss(c.labels(3, 4), c.positive(3, 4), null, LossReduce.SUM, 0.01));
    o.add("poisson", c -> c.sd.loss.logPoisson(c.labels(3, 4), c.x(3, 4), null, false));
    o.forward("poissonFull", c -> c.sd.loss.logPoisson(c.between(2, 4, 3, 4), c.x(3, 4), null, true));
    o.add("pairwiseSquared", c -> c.sd.loss.meanPairwiseSquaredError(c.x(3, 4), c.x(3, 4), null));
    o.forward("zeroWeights", c -> c.sd.loss.meanSquaredError(c.x(3, 4), c.x(3, 4), c.labels(3, 1).mul(0)));
    o.add("l2", c -> c.sd.loss.l2Loss(c.x(3, 4)));
    o.add("sparseLoss", c -> c.sd.loss.sparseSoftmaxCrossEntropy(c.x(3, 4), c.ints(3, 0, 1)));
    o.forward("logitsLoss", c -> c.op("softmax_cross_entropy_loss_with_logits", c.x(3, 4), c.labels(3, 4)).i(0).out());

    o.add("attention", c -> c.sd.nn.dotProductAttention(c.x(2, 3, 4), c.x(2, 3, 5), c.x(2, 2, 5), c.labels(2, 5),
        true));
    o.add("attentionHeads", c -> c.op("dot_product_attention", c.x(2, 2, 3, 4), c.x(2, 2, 3, 5), c.x(2, 2, 3, 5),
        c.labels(2, 5)).i(0, 1).all(2));
    o.add("multiHead", c -> c.sd.nn.multiHeadDotProductAttention(c.x(2, 3, 4), c.x(2, 3, 5), c.x(2, 3, 5), c.w(2, 4,
        3), c.w(2, 4, 3), c.w(2, 4, 3), c.w(8, 3), c.labels(2, 5), true));
    o.add("gru", c -> c.sd.rnn.gru(c.x(4, 2, 3), c.x(2, 5), c.w(3, 15), c.w(5, 15), c.w(15)));
    o.add("gruCell", c -> c.op("gruCell", c.x(2, 3), c.x(2, 4), c.w(7, 8), c.w(7, 4), c.w(8), c.w(4)).all(4));
    o.add("lstm", c -> c.sd.rnn.lstmLayer(c.x(4, 2, 3), LSTMLayerWeights.builder().weights(c.w(3, 8)).rWeights(c.w(2,
        8)).bias(c.w(8)).build(),
        LSTMLayerConfig.builder().lstmdataformat(LSTMDataFormat.TNS).retFullSequence(true).build()));
    for (int format = 0; format < 4; format++) {
      for (int direction = 0; direction < 5; direction++) {
        long[] args = {format, direction, 2, 0, 0};
        if ((format == 3) == (direction == 4)) {
          o.forward("lstm" + format + direction, c -> lstm(c, args, false, 0));
        }
        // With lengths and joined directions, ND4J corrupts its heap.
        if ((format == 3) == (direction == 4) && direction != 3) {
          o.forward("lstmLengths" + format + direction, c -> lstm(c, args, true, 0));
        }
      }
    }
    o.add("lstmClipped", c -> lstm(c, new long[] {0, 0, 2, 0, 0}, false, 0.3));
    o.forward("lstmActivations", c -> lstm(c, new long[] {0, 0, 7, 6, 4}, false, 0, 0.8, 1.2, 0.1));
    o.forward("lstmOtherActivations", c -> lstm(c, new long[] {0, 0, 9, 8, 3}, false, 0, 0.8, 0.5, 0.1));
  }

  private static Conv2DConfig.Conv2DConfigBuilder window() {
    return Conv2DConfig.builder().kH(3).kW(2).sH(2).sW(1);
  }

  private static Conv2DConfig.Conv2DConfigBuilder same() {
    return window().paddingMode(PaddingMode.SAME);
  }

  private static Pooling2DConfig.Pooling2DConfigBuilder pool() {
    return Pooling2DConfig.builder().kH(3).kW(2).sH(2).sW(2);
  }

  private static Pooling3DConfig pool3d() {
    return Pooling3DConfig.builder().kD(2).kH(2).kW(2).sD(1).sH(2).sW(2).isNCDHW(true).build();
  }

  /** 4 steps, 2 sequences, 3 inputs and 2 units, with every optional input. */
  private static SDVariable[] lstm(Case c, long[] args, boolean withLengths, double... floats) {
    long[][] shapes = {{4, 2, 3}, {2, 4, 3}, {2, 3, 4}, {4, 2, 3}};
    List<SDVariable> inputs = new ArrayList<>(List.of(c.x(shapes[(int) args[0]])));
    for (long[] shape : new long[][] {{2, 3, 8}, {2, 2, 8}, {2, 8}, {2, 2, 2}, {2, 2, 2}, {2, 6}}) {
      inputs.add(c.w(Arrays.copyOfRange(shape, args[1] < 2 ? 1 : 0, shape.length)));
    }
    if (withLengths) {
      inputs.add(4, c.ints(4, 2));
    }
    return c.op("lstmLayer", inputs.toArray(new SDVariable[0])).i(args).t(floats)
        .b(true, withLengths, true, true, true, true, true, true).all(3);
  }
}
