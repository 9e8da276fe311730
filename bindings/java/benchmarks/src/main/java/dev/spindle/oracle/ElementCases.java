package dev.spindle.oracle;

import java.util.List;
import org.nd4j.autodiff.samediff.SDVariable;
import org.nd4j.linalg.api.buffer.DataType;
import org.nd4j.linalg.api.ops.impl.reduce.bool.IsInf;
import org.nd4j.linalg.api.ops.impl.transforms.bool.BooleanNot;
import org.nd4j.linalg.api.ops.impl.transforms.gradient.CubeDerivative;
import org.nd4j.linalg.api.ops.impl.transforms.gradient.HardSigmoidDerivative;
import org.nd4j.linalg.api.ops.impl.transforms.gradient.RationalTanhDerivative;
import org.nd4j.linalg.api.ops.impl.transforms.gradient.RectifiedTanhDerivative;
import org.nd4j.linalg.api.ops.impl.transforms.gradient.SELUDerivative;
import org.nd4j.linalg.api.ops.impl.transforms.same.OneMinus;
import org.nd4j.linalg.api.ops.impl.transforms.same.TimesOneMinus;
import org.nd4j.linalg.api.ops.impl.transforms.strict.GELUDerivative;
import org.nd4j.linalg.api.ops.impl.transforms.strict.Mish;
import org.nd4j.linalg.api.ops.impl.transforms.strict.MishDerivative;
import org.nd4j.linalg.api.ops.impl.transforms.strict.Rint;
import org.nd4j.linalg.api.ops.impl.transforms.strict.SetRange;
import org.nd4j.linalg.indexing.conditions.Condition;
import org.nd4j.linalg.indexing.conditions.Conditions;

/** Elementwise ops and reductions. */
final class ElementCases {
  private ElementCases() {}

  @SuppressWarnings("deprecation") // Older files hold these ops.
  static void addTo(Oracle o) {
    o.add("abs", c -> c.sd.math.abs(c.x(2, 5)));
    o.add("asinh", c -> c.sd.math.asinh(c.x(2, 5)));
    o.add("atan", c -> c.sd.math.atan(c.x(2, 5)));
    o.add("cos", c -> c.sd.math.cos(c.x(2, 5)));
    o.add("cosh", c -> c.sd.math.cosh(c.x(2, 5)));
    o.add("cube", c -> c.sd.math.cube(c.x(2, 5)));
    o.add("erf", c -> c.sd.math.erf(c.x(2, 5)));
    o.add("erfc", c -> c.sd.math.erfc(c.x(2, 5)));
    o.add("exp", c -> c.sd.math.exp(c.x(2, 5)));
    o.add("expm1", c -> c.sd.math.expm1(c.x(2, 5)));
    o.add("neg", c -> c.sd.math.neg(c.x(2, 5)));
    o.add("rationalTanh", c -> c.sd.math.rationalTanh(c.x(2, 5)));
    o.add("rectifiedTanh", c -> c.sd.math.rectifiedTanh(c.x(2, 5)));
    o.add("sin", c -> c.sd.math.sin(c.x(2, 5)));
    o.add("sinh", c -> c.sd.math.sinh(c.x(2, 5)));
    o.add("square", c -> c.sd.math.square(c.x(2, 5)));
    o.add("tanh", c -> c.sd.math.tanh(c.x(2, 5)));
    o.add("ceil", c -> c.sd.math.ceil(c.x(2, 5)));
    o.add("floor", c -> c.sd.math.floor(c.x(2, 5)));
    o.add("round", c -> c.sd.math.round(c.x(2, 5)));
    o.add("sign", c -> c.sd.math.sign(c.x(2, 5)));
    o.add("isFinite", c -> c.sd.math.isFinite(c.x(2, 5)));
    o.add("isInfinite", c -> c.sd.math.isInfinite(c.x(2, 5)));
    o.add("isNaN", c -> c.sd.math.isNaN(c.x(2, 5)));
    o.add("acos", c -> c.sd.math.acos(c.positive(2, 5)));
    o.add("asin", c -> c.sd.math.asin(c.positive(2, 5)));
    o.add("atanh", c -> c.sd.math.atanh(c.positive(2, 5)));
    o.add("log", c -> c.sd.math.log(c.positive(2, 5)));
    o.add("log1p", c -> c.sd.math.log1p(c.positive(2, 5)));
    o.add("reciprocal", c -> c.sd.math.reciprocal(c.positive(2, 5)));
    o.add("rsqrt", c -> c.sd.math.rsqrt(c.positive(2, 5)));
    o.add("sqrt", c -> c.sd.math.sqrt(c.positive(2, 5)));
    o.add("tan", c -> c.sd.math.tan(c.positive(2, 5)));
    o.add("cReLU", c -> c.sd.nn.cReLU(c.x(2, 5)));
    o.add("elu", c -> c.sd.nn.elu(c.x(2, 5)));
    o.add("gelu", c -> c.sd.nn.gelu(c.x(2, 5)));
    o.add("hardSigmoid", c -> c.sd.nn.hardSigmoid(c.x(2, 5)));
    o.add("hardTanh", c -> c.sd.nn.hardTanh(c.x(2, 5)));
    o.add("hardTanhDerivative", c -> c.sd.nn.hardTanhDerivative(c.x(2, 5)));
    o.add("logSigmoid", c -> c.sd.nn.logSigmoid(c.x(2, 5)));
    o.add("logSoftmax", c -> c.sd.nn.logSoftmax(c.x(2, 5)));
    o.add("preciseGelu", c -> c.sd.nn.preciseGelu(c.x(2, 5)));
    o.add("selu", c -> c.sd.nn.selu(c.x(2, 5)));
    o.add("sigmoid", c -> c.sd.nn.sigmoid(c.x(2, 5)));
    o.add("softmax", c -> c.sd.nn.softmax(c.x(2, 5)));
    o.add("softplus", c -> c.sd.nn.softplus(c.x(2, 5)));
    o.add("softsign", c -> c.sd.nn.softsign(c.x(2, 5)));
    o.add("softsignDerivative", c -> c.sd.nn.softsignDerivative(c.x(2, 5)));
    o.add("swish", c -> c.sd.nn.swish(c.x(2, 5)));
    o.add("mish", c -> new Mish(c.sd, c.x(2, 5), false).outputVariable());
    o.forward("mishDerivative", c -> new MishDerivative(c.sd, c.x(2, 5), false).outputVariable());
    o.forward("geluDerivative", c -> new GELUDerivative(c.sd, c.x(2, 5), false).outputVariable());
    o.forward("rint", c -> new Rint(c.sd, c.x(2, 5), false).outputVariable());
    o.forward("seluDerivative", c -> new SELUDerivative(c.sd, c.x(2, 5), false).outputVariable());
    o.forward("hardSigmoidDerivative", c -> new HardSigmoidDerivative(c.sd, c.x(2, 5), false).outputVariable());
    o.forward("rationalTanhDerivative", c -> new RationalTanhDerivative(c.sd, c.x(2, 5), false).outputVariable());
    o.forward("rectifiedTanhDerivative", c -> new RectifiedTanhDerivative(c.sd, c.x(2, 5), false).outputVariable());
    o.forward("cubeDerivative", c -> new CubeDerivative(c.sd, c.x(2, 5), false).outputVariable());
    o.add("acosh", c -> c.sd.math.acosh(c.between(1.5, 3, 2, 5)));
    o.add("logBase", c -> c.sd.math.log(c.positive(2, 5), 3));
    o.add("relu", c -> c.sd.nn.relu(c.x(2, 5), 0));
    o.add("reluCutoff", c -> c.sd.nn.relu(c.x(2, 5), 0.5));
    o.add("relu6", c -> c.sd.nn.relu6(c.between(-3, 9, 2, 5), 0));
    o.add("leakyRelu", c -> c.sd.nn.leakyRelu(c.x(2, 5), 0.2));
    o.forward("leakyReluDerivative", c -> c.sd.nn.leakyReluDerivative(c.x(2, 5), 0.2));
    o.forward("sigmoidDerivative", c -> c.sd.nn.sigmoidDerivative(c.x(2, 5), c.x(2, 5)));
    o.forward("step", c -> c.sd.math.step(c.x(2, 5), 0.5));
    o.forward("roundTies", c -> c.sd.math.round(c.whole(12).add(0.5)));
    o.add("prelu", c -> c.sd.nn.prelu(c.x(2, 3, 4), c.w(3), 2));
    o.add("preluSharedFirst", c -> c.sd.nn.prelu(c.x(2, 3, 4), c.w(4), 1));
    o.add("thresholdedrelu", c -> c.op("thresholdedrelu", c.x(2, 5)).t(0.5).out());
    o.add("lrelu", c -> c.op("lrelu", c.x(2, 5)).t(0.3).out());
    o.add("clipByValue", c -> c.sd.math.clipByValue(c.x(2, 5), -1, 0.5));
    o.add("clipByNorm", c -> c.sd.math.clipByNorm(c.x(3, 5), 2.5, 1));
    o.add("clipByNormAll", c -> c.sd.math.clipByNorm(c.x(3, 5), 2.5));
    o.forward("isMax", c -> c.sd.math.isMax(c.x(2, 5)));

    o.add("addScalar", c -> c.positive(2, 3).add(1.5));
    o.add("subScalar", c -> c.positive(2, 3).sub(1.5));
    o.add("mulScalar", c -> c.positive(2, 3).mul(1.5));
    o.add("divScalar", c -> c.positive(2, 3).div(1.5));
    o.add("rsubScalar", c -> c.positive(2, 3).rsub(1.5));
    o.add("rdivScalar", c -> c.positive(2, 3).rdiv(1.5));
    o.add("powScalar", c -> c.positive(2, 3).pow(1.5));
    o.add("scalarMax", c -> c.sd.scalarMax(c.x(2, 5), 0.7));
    o.add("scalarMin", c -> c.sd.scalarMin(c.x(2, 5), 0.7));
    o.add("scalarSet", c -> c.sd.scalarSet(c.x(2, 5), 0.7));
    o.add("scalarFloorMod", c -> c.sd.scalarFloorMod(c.x(2, 5), 0.7));
    o.forward("eqScalar", c -> c.sd.eq(c.whole(3, 4), 1));
    o.forward("eq", c -> c.sd.eq(c.whole(3, 4), c.whole(4)));
    o.forward("neqScalar", c -> c.sd.neq(c.whole(3, 4), 1));
    o.forward("neq", c -> c.sd.neq(c.whole(3, 4), c.whole(4)));
    o.forward("ltScalar", c -> c.sd.lt(c.whole(3, 4), 1));
    o.forward("lt", c -> c.sd.lt(c.whole(3, 4), c.whole(4)));
    o.forward("lteScalar", c -> c.sd.lte(c.whole(3, 4), 1));
    o.forward("lte", c -> c.sd.lte(c.whole(3, 4), c.whole(4)));
    o.forward("gtScalar", c -> c.sd.gt(c.whole(3, 4), 1));
    o.forward("gt", c -> c.sd.gt(c.whole(3, 4), c.whole(4)));
    o.forward("gteScalar", c -> c.sd.gte(c.whole(3, 4), 1));
    o.forward("gte", c -> c.sd.gte(c.whole(3, 4), c.whole(4)));
    o.add("add", c -> c.sd.math.add(c.x(2, 3, 4), c.positive(3, 1)));
    o.add("sub", c -> c.sd.math.sub(c.x(2, 3, 4), c.positive(3, 1)));
    o.add("mul", c -> c.sd.math.mul(c.x(2, 3, 4), c.positive(3, 1)));
    o.add("div", c -> c.sd.math.div(c.x(2, 3, 4), c.positive(3, 1)));
    o.add("rsub", c -> c.sd.math.rsub(c.x(2, 3, 4), c.positive(3, 1)));
    o.add("rdiv", c -> c.sd.math.rdiv(c.x(2, 3, 4), c.positive(3, 1)));
    o.add("squaredDifference", c -> c.sd.math.squaredDifference(c.x(2, 3, 4), c.positive(3, 1)));
    o.add("maxPairwise", c -> c.sd.math.max(c.x(3, 4), c.x(3, 4)));
    o.add("minPairwise", c -> c.sd.math.min(c.x(3, 4), c.x(3, 4)));
    o.add("atan2Pairwise", c -> c.sd.math.atan2(c.x(3, 4), c.x(3, 4)));
    o.add("floorDivPairwise", c -> c.sd.math.floorDiv(c.between(1.2, 1.5, 3, 4), c.between(-1, -0.9, 3, 4)));
    o.add("floorModPairwise", c -> c.sd.math.floorMod(c.between(1.2, 1.5, 3, 4), c.between(-1, -0.9, 3, 4)));
    o.add("modPairwise", c -> c.sd.math.mod(c.between(1.2, 1.5, 3, 4), c.between(-1, -0.9, 3, 4)));
    o.forward("and", c -> c.sd.math.and(c.flags(3, 4), c.flags(3, 4)));
    o.forward("andBits", c -> c.sd.bitwise.and(c.ints(5, 6, -7), c.ints(3, 12, 9)));
    o.forward("or", c -> c.sd.math.or(c.flags(3, 4), c.flags(3, 4)));
    o.forward("orBits", c -> c.sd.bitwise.or(c.ints(5, 6, -7), c.ints(3, 12, 9)));
    o.forward("xor", c -> c.sd.math.xor(c.flags(3, 4), c.flags(3, 4)));
    o.forward("xorBits", c -> c.sd.bitwise.xor(c.ints(5, 6, -7), c.ints(3, 12, 9)));
    o.add("pow", c -> c.sd.math.pow(c.positive(3, 4), c.x(3, 4)));
    for (String op : List.of("realdiv", "divide_no_nan", "maximum", "minimum", "floordiv")) {
      o.forward(op, c -> c.op(op, c.x(3, 4), op.endsWith("nan") ? c.whole(4) : c.x(4)).out());
    }
    for (String op : List.of("floordiv", "floormod", "mod", "truncatediv", "divide")) {
      o.forward(op + "Integers", c -> c.op(op, c.ints(7, -7, 7, -7, 6), c.ints(2, 2, -2, -2, -3)).as(DataType.INT32));
    }
    for (String op : List.of("boolean_and", "boolean_or", "boolean_xor")) {
      o.forward(op, c -> c.op(op, c.flags(3, 4), c.flags(4)).as(DataType.BOOL));
    }
    o.forward("shiftLeft", c -> c.sd.bitwise.leftShift(c.ints(5, 6, 7), c.ints(1, 2, 3)));
    o.forward("truncatediv", c -> c.op("truncatediv", c.between(-9, 9, 3, 4), c.between(1, 3, 4)).out());
    o.forward("oneMinus", c -> new OneMinus(c.sd, c.x(2, 5), false).outputVariable());
    o.forward("timesOneMinus", c -> new TimesOneMinus(c.sd, c.x(2, 5), false).outputVariable());
    o.forward("setRange", c -> new SetRange(c.sd, c.x(2, 5), false, -1, 1.5).outputVariable());
    o.forward("not", c -> new BooleanNot(c.sd, c.flags(2, 5)).outputVariable());
    o.forward("hasInfinity", c -> new IsInf(c.sd, c.whole(6, 2).rdiv(1), new int[] {1}).outputVariable());
    o.forward("uniform", c -> c.sd.random.uniform(3, 3.00001, DataType.FLOAT, 2, 3));
    o.forward("normal", c -> c.sd.random.normal(3, 1e-7, DataType.DOUBLE, 2, 3));
    o.forward("truncatedNormal",
        c -> c.sd.random.normalTruncated(3, 1e-7, DataType.FLOAT, 2, 3).castTo(DataType.FLOAT));
    o.forward("logNormal", c -> c.sd.random.logNormal(1, 1e-7, DataType.FLOAT, 2, 3));
    o.forward("bernoulli", c -> c.sd.random.bernoulli(1, DataType.FLOAT, 2, 3));
    o.forward("binomial", c -> c.sd.random.binomial(5, 1, DataType.DOUBLE, 2, 3));
    o.forward("exponential", c -> c.sd.random.exponential(1e7, DataType.FLOAT, 2, 3));
    o.forward("decodeThreshold", c -> c.op("decode_threshold", c.x(2, 3).mul(0),
        c.ints(2, 6, Float.floatToIntBits(0.5f), 0, -2, 6)).out());
    o.forward("mixedTypes", c -> c.x(2, 3).add(c.sd.constant(0.25)));
    o.forward("integerScalar", c -> c.ints(1, 2, 3).mul(2));
    o.add("mergeAdd", c -> c.sd.math.mergeAdd(new SDVariable[] {c.x(2, 3), c.x(2, 3), c.x(2, 3)}));
    o.add("mergeAvg", c -> c.sd.math.mergeAvg(new SDVariable[] {c.x(2, 3), c.x(2, 3), c.x(2, 3)}));
    o.add("mergeMax", c -> c.sd.math.mergeMax(new SDVariable[] {c.x(2, 3), c.x(2, 3), c.x(2, 3)}));
    o.forward("select", c -> c.op("select", c.flags(3, 3), c.x(3, 3), c.x(3, 3)).out());
    o.forward("selectRows", c -> c.op("select", c.flags(3), c.x(3, 3), c.x(3, 3)).out());
    o.forward("where", c -> c.sd.where(c.x(3, 3), c.x(3, 3), c.flags(3, 3)));
    o.forward("wherePositions", c -> c.sd.where(c.flags(3, 3)));
    o.forward("cast", c -> c.x(2, 5).castTo(DataType.INT32));
    o.forward("replaceWhere", c -> c.sd.replaceWhere(c.x(3, 4), c.x(3, 4), Conditions.lessThan(0.5)));
    o.forward("replaceWhereScalar", c -> c.sd.replaceWhere(c.x(3, 4), 7, Conditions.lessThan(0.5)));
    for (Condition test : List.of(Conditions.equals(1), Conditions.notEquals(1), Conditions.lessThan(1),
        Conditions.greaterThan(1), Conditions.lessThanOrEqual(1), Conditions.greaterThanOrEqual(1),
        Conditions.absLessThan(1), Conditions.absGreaterThan(1), Conditions.absGreaterThanOrEqual(1),
        Conditions.absLessThanOrEqual(1), Conditions.isNan(), Conditions.isInfinite(), Conditions.isFinite())) {
      o.forward("match" + test.getClass().getSimpleName(), c -> c.sd.matchCondition(c.whole(3, 4), test));
    }
    o.forward("matchCount", c -> c.sd.matchConditionCount(c.whole(3, 4), Conditions.greaterThan(0), false, 1));
    o.forward("firstIndex", c -> c.sd.math.firstIndex(c.whole(5, 4), Conditions.greaterThan(0), 1));
    o.forward("lastIndex", c -> c.sd.math.lastIndex(c.whole(5, 4), Conditions.greaterThan(0), 1));

    o.add("sum", c -> c.sd.sum(c.x(2, 3, 4), true, 0, 2));
    o.add("mean", c -> c.sd.mean(c.x(2, 3, 4), false, 0, 2));
    o.add("max", c -> c.sd.max(c.x(2, 3, 4), true, 0, 2));
    o.add("min", c -> c.sd.min(c.x(2, 3, 4), true, 0, 2));
    o.add("prod", c -> c.sd.prod(c.x(2, 3, 4), false, 0, 2));
    o.add("norm1", c -> c.sd.norm1(c.x(2, 3, 4), true, 0, 2));
    o.add("norm2", c -> c.sd.norm2(c.x(2, 3, 4), true, 0, 2));
    o.add("normmax", c -> c.sd.normmax(c.x(2, 3, 4), true, 0, 2));
    o.add("squaredNorm", c -> c.sd.squaredNorm(c.x(2, 3, 4), true, 0, 2));
    o.add("argmax", c -> c.sd.argmax(c.x(2, 3, 4), false, 1));
    o.add("argmin", c -> c.sd.argmin(c.x(2, 3, 4), false, 1));
    o.add("asum", c -> c.sd.math.asum(c.x(3, 4), false, 1));
    o.add("reduceAMax", c -> c.sd.math.reduceAMax(c.x(3, 4), false, 1));
    o.add("reduceAmin", c -> c.sd.math.reduceAmin(c.x(3, 4), false, 1));
    o.add("reduceAmean", c -> c.sd.math.reduceAmean(c.x(3, 4), false, 1));
    o.add("entropy", c -> c.sd.math.entropy(c.positive(3, 4), false, 1));
    o.add("logEntropy", c -> c.sd.math.logEntropy(c.positive(3, 4), false, 1));
    o.add("shannonEntropy", c -> c.sd.math.shannonEntropy(c.positive(3, 4), false, 1));
    o.add("cosineDistance", c -> c.sd.math.cosineDistance(c.positive(3, 4), c.positive(3, 4), 1));
    o.add("cosineSimilarity", c -> c.sd.math.cosineSimilarity(c.positive(3, 4), c.positive(3, 4), 1));
    o.add("euclideanDistance", c -> c.sd.math.euclideanDistance(c.positive(3, 4), c.positive(3, 4), 1));
    o.add("manhattanDistance", c -> c.sd.math.manhattanDistance(c.positive(3, 4), c.positive(3, 4), 1));
    o.add("jaccardDistance", c -> c.sd.math.jaccardDistance(c.positive(3, 4), c.positive(3, 4), 1));
    o.forward("hammingDistance", c -> c.sd.math.hammingDistance(c.whole(3, 4), c.whole(3, 4), 1));
    o.forward("distanceKept", c -> c.sd.math.euclideanDistance(c.x(3, 4), c.x(3, 4), true, false, 1));
    o.add("dot", c -> c.sd.dot(c.x(3, 4), c.x(3, 4), 1));
    o.add("sumAll", c -> c.x(2, 3).sum());
    o.forward("sumAxesInput", c -> c.sd.math.sum(c.x(2, 3, 4), c.ints(0, -1), true));
    o.forward("argmaxAll", c -> c.sd.argmax(c.x(3, 4)));
    o.forward("iamax", c -> c.sd.math.iamax(c.x(3, 4), 1));
    o.forward("iamin", c -> c.sd.math.iamin(c.x(3, 4), 1));
    o.forward("countNonZero", c -> c.sd.math.countNonZero(c.whole(3, 4), 1));
    o.forward("countZero", c -> c.sd.math.countZero(c.whole(3, 4), 0));
    o.forward("any", c -> c.sd.any(c.flags(6, 2), 1));
    o.forward("all", c -> c.sd.all(c.flags(6, 2), 1));
    o.add("variance", c -> c.sd.variance(c.x(3, 4), true, false, 1));
    o.add("varianceBiased", c -> c.sd.variance(c.x(3, 4), false, true, 0));
    o.add("deviation", c -> c.sd.standardDeviation(c.x(3, 4), true, true, 1));
    o.add("deviationAll", c -> c.sd.standardDeviation(c.x(3, 4), false));
    o.add("logSumExp", c -> c.sd.math.logSumExp(c.x(3, 4), 1));
    o.add("moments", c -> c.sd.math.moments(c.x(3, 4), new int[] {0}, false));
    o.forward("momentsKept", c -> c.op("moments", c.x(3, 4)).i(1).b(true).all(2));
    o.add("standardize", c -> c.sd.math.standardize(c.x(3, 4), 1));
    o.add("cumsum", c -> c.sd.cumsum(c.x(3, 4), true, true, 1));
    o.forward("cumprod", c -> c.sd.cumprod(c.positive(3, 4), false, false, 0));
    o.forward("topK", c -> c.sd.nn.topK(c.x(3, 5), 2, true));
    o.forward("zeroFraction", c -> c.sd.math.zeroFraction(c.whole(3, 4)));
    for (String op : List.of("sum", "mean", "max", "min", "prod", "norm1", "norm2", "norm_max", "sqnorm", "variance",
        "stdev")) {
      o.forward("reduce_" + op, c -> c.op("reduce_" + op, c.x(2, 3, 4)).i(1).b(true).out());
    }
    o.forward("reduce_stdevCorrected", c -> c.op("reduce_stdev", c.x(3, 4), c.ints(1)).b(false, true).out());
  }
}
