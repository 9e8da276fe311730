package dev.spindle.oracle;

import java.util.ArrayList;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import org.nd4j.autodiff.samediff.SDVariable;
import org.nd4j.autodiff.samediff.SameDiff;
import org.nd4j.linalg.api.buffer.DataType;
import org.nd4j.linalg.api.ndarray.INDArray;
import org.nd4j.linalg.api.ops.DynamicCustomOp;
import org.nd4j.linalg.factory.Nd4j;

/** One ND4J graph in the making, with the values of its placeholders. */
final class Case {
  final SameDiff sd = SameDiff.create();
  final Map<String, INDArray> inputs = new LinkedHashMap<>();
  final List<String> variables = new ArrayList<>();
  /** Outputs that ND4J saves but cannot run, or runs wrongly, by the name of a plainer variable with the same value. */
  final Map<String, String> standIns = new LinkedHashMap<>();
  private final Random random = new Random(1);
  private final boolean withGradients;

  Case(boolean withGradients) {
    this.withGradients = withGradients;
  }

  INDArray uniform(double low, double high, long... shape) {
    INDArray values = Nd4j.zeros(DataType.FLOAT, shape);
    for (long i = 0; i < values.length(); i++) {
      values.data().put(i, low + (high - low) * random.nextDouble());
    }
    return values;
  }

  SDVariable fed(INDArray value) {
    String name = "x" + inputs.size();
    inputs.put(name, value);
    return sd.placeHolder(name, value.dataType(), value.shape());
  }

  private SDVariable variable(INDArray value) {
    variables.add("w" + variables.size());
    return sd.var(variables.get(variables.size() - 1), value);
  }

  /** ND4J differentiates only with respect to variables. */
  SDVariable between(double low, double high, long... shape) {
    return withGradients ? variable(uniform(low, high, shape)) : fed(uniform(low, high, shape));
  }

  SDVariable x(long... shape) {
    return between(-2, 2, shape);
  }

  SDVariable positive(long... shape) {
    return between(0.1, 0.9, shape);
  }

  /** Whole numbers from -2 to 2, so that ties and zeros occur. */
  SDVariable whole(long... shape) {
    return fed(uniform(-2.9, 2.9, shape).castTo(DataType.INT32).castTo(DataType.FLOAT));
  }

  SDVariable flags(long... shape) {
    return fed(uniform(0, 1, shape).gt(0.4));
  }

  SDVariable labels(long... shape) {
    return fed(uniform(0, 1, shape).gt(0.4).castTo(DataType.FLOAT));
  }

  SDVariable w(long... shape) {
    return variable(uniform(-1, 1, shape));
  }

  SDVariable ints(int... values) {
    return sd.constant(Nd4j.createFromArray(values));
  }

  SDVariable ints(int[][] values) {
    return sd.constant(Nd4j.createFromArray(values));
  }

  SDVariable sameAs(SDVariable output, SDVariable plain) {
    standIns.put(plain.name(), output.name());
    return plain;
  }

  /** Any of libnd4j's ops, for those that SameDiff has no method for. Its results are floats by default. */
  Custom op(String name, SDVariable... operands) {
    return new Custom(sd, name, operands);
  }

  static final class Custom extends DynamicCustomOp {
    private final String name;
    private int results = 1;
    private DataType type = DataType.FLOAT;

    Custom(SameDiff sd, String name, SDVariable[] operands) {
      super(name, sd, operands, false);
      this.name = name;
    }

    Custom i(long... values) {
      addIArgument(values);
      return this;
    }

    Custom t(double... values) {
      addTArgument(values);
      return this;
    }

    Custom b(boolean... values) {
      addBArgument(values);
      return this;
    }

    SDVariable[] all(int count) {
      results = count;
      return outputVariables();
    }

    SDVariable as(DataType result) {
      type = result;
      return outputVariable();
    }

    SDVariable out() {
      return outputVariable();
    }

    @Override
    public String opName() {
      // The superclass's constructor asks too.
      return name == null ? "op" : name;
    }

    @Override
    public int getNumOutputs() {
      return results;
    }

    @Override
    public List<DataType> calculateOutputDataTypes(List<DataType> given) {
      return Collections.nCopies(results, type);
    }
  }
}
