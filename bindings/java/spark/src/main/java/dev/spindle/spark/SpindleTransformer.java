package dev.spindle.spark;

import dev.spindle.ModelOptions;
import dev.spindle.ValueInfo;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.stream.Stream;
import org.apache.spark.SparkContext;
import org.apache.spark.ml.Transformer;
import org.apache.spark.ml.param.IntParam;
import org.apache.spark.ml.param.Param;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.ml.param.StringArrayParam;
import org.apache.spark.ml.util.DefaultParamsReader;
import org.apache.spark.ml.util.DefaultParamsWritable;
import org.apache.spark.ml.util.MLReader;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Encoders;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.types.StructType;

/**
 * Runs a model over a DataFrame's columns, and adds its outputs as new ones. The first axis of each input and output is
 * the batch. The model is sent to each executor once, is loaded there once, and runs on the task's CPUs.
 */
public final class SpindleTransformer extends Transformer implements DefaultParamsWritable {
  private static final long serialVersionUID = 1L;
  private static final int USUAL_BATCH = 32;

  private final String uid;
  private final Param<String> modelPath;
  private final StringArrayParam inputCols;
  private final StringArrayParam inputNames;
  private final StringArrayParam outputCols;
  private final StringArrayParam outputNames;
  private final Param<String> idCol;
  private final IntParam batchSize;
  private final StringArrayParam modelOptions;

  /** With a new id. */
  public SpindleTransformer() {
    this("spindle_" + UUID.randomUUID());
  }

  /** For Spark, which copies and loads stages through it. */
  public SpindleTransformer(String uid) {
    this.uid = uid;
    modelPath = new Param<>(this, "modelPath", "the model's file");
    inputCols = new StringArrayParam(this, "inputCols", "the columns that feed the model");
    inputNames = new StringArrayParam(this, "inputNames", "the input that each column feeds");
    outputCols = new StringArrayParam(this, "outputCols", "the columns to add");
    outputNames = new StringArrayParam(this, "outputNames", "the output that fills each column");
    idCol = new Param<>(this, "idCol", "a column that names a bad row");
    batchSize = new IntParam(this, "batchSize", "the most rows in one run");
    modelOptions = new StringArrayParam(this, "modelOptions", "the engine's options, as key=value");
  }

  /** Loads a saved stage. That holds the model's path, not the model. */
  public static MLReader<SpindleTransformer> read() {
    return new DefaultParamsReader<>();
  }

  /** The model's file: a path, or the URI of any file system that Hadoop knows. */
  public Param<String> modelPath() {
    return modelPath;
  }

  /** Sets {@link #modelPath()}. */
  public SpindleTransformer setModelPath(String value) {
    set(modelPath, value);
    return this;
  }

  /** The columns that feed the model: numbers, bools, strings, vectors, or arrays of them. */
  public StringArrayParam inputCols() {
    return inputCols;
  }

  /** Sets {@link #inputCols()}. */
  public SpindleTransformer setInputCols(String... value) {
    set(inputCols, value);
    return this;
  }

  /** The input that each column feeds; by default, those without a default in order. */
  public StringArrayParam inputNames() {
    return inputNames;
  }

  /** Sets {@link #inputNames()}. */
  public SpindleTransformer setInputNames(String... value) {
    set(inputNames, value);
    return this;
  }

  /** The columns to add. */
  public StringArrayParam outputCols() {
    return outputCols;
  }

  /** Sets {@link #outputCols()}. */
  public SpindleTransformer setOutputCols(String... value) {
    set(outputCols, value);
    return this;
  }

  /** The output that fills each column; by default, the first ones in order. */
  public StringArrayParam outputNames() {
    return outputNames;
  }

  /** Sets {@link #outputNames()}. */
  public SpindleTransformer setOutputNames(String... value) {
    set(outputNames, value);
    return this;
  }

  /** A column whose value names a bad row in errors. */
  public Param<String> idCol() {
    return idCol;
  }

  /** Sets {@link #idCol()}. */
  public SpindleTransformer setIdCol(String value) {
    set(idCol, value);
    return this;
  }

  /** The most rows in one run; by default 32, or 1 for a model that mixes rows. */
  public IntParam batchSize() {
    return batchSize;
  }

  /** Sets {@link #batchSize()}. */
  public SpindleTransformer setBatchSize(int value) {
    set(batchSize, value);
    return this;
  }

  /** Options of the engine, each as key=value. */
  public StringArrayParam modelOptions() {
    return modelOptions;
  }

  /** Sets {@link #modelOptions()}. */
  public SpindleTransformer setModelOptions(String... value) {
    set(modelOptions, value);
    return this;
  }

  @Override
  public String uid() {
    return uid;
  }

  @Override
  public SpindleTransformer copy(ParamMap extra) {
    return defaultCopy(extra);
  }

  @Override
  public StructType transformSchema(StructType schema) {
    return schemaAfter(schema, model(SparkSession.active().sparkContext()));
  }

  @Override
  public Dataset<Row> transform(Dataset<?> dataset) {
    SparkContext context = dataset.sparkSession().sparkContext();
    ShippedModel model = model(context);
    StructType schema = schemaAfter(dataset.schema(), model);
    int rows = isDefined(batchSize) ? (Integer) getOrDefault(batchSize) : model.mixesRows() ? 1 : USUAL_BATCH;
    if (rows < 1) {
      throw new IllegalArgumentException("batchSize is " + rows + "; it must be at least 1");
    }
    PartitionRunner runner = new PartitionRunner(model.sendThrough(context), options(), List.of(required(inputCols)),
        inputs(model).stream().map(ValueInfo::name).toList(), outputs(model).stream().map(ValueInfo::name).toList(),
        isDefined(idCol) ? getOrDefault(idCol) : null, rows);
    return dataset.toDF().mapPartitions(runner, Encoders.row(schema));
  }

  private ShippedModel model(SparkContext context) {
    return ShippedModel.of(required(modelPath), context);
  }

  private <T> T required(Param<T> param) {
    if (!isDefined(param)) {
      throw new IllegalArgumentException(param.name() + " is not set");
    }
    return getOrDefault(param);
  }

  private StructType schemaAfter(StructType schema, ShippedModel model) {
    Iterator<ValueInfo> inputs = inputs(model).iterator();
    for (String column : required(inputCols)) {
      Cells.check(column, schema.apply(column).dataType(), inputs.next());
    }
    if (isDefined(idCol)) {
      schema.fieldIndex(getOrDefault(idCol));
    }
    StructType after = schema;
    Iterator<ValueInfo> outputs = outputs(model).iterator();
    for (String column : required(outputCols)) {
      if (List.of(after.fieldNames()).contains(column)) {
        throw new IllegalArgumentException("column '" + column + "' exists already");
      }
      after = after.add(column, Cells.columnType(outputs.next()), false);
    }
    return after;
  }

  private List<ValueInfo> inputs(ShippedModel model) {
    List<ValueInfo> needed = model.inputs().stream().filter(input -> !input.hasDefault()).toList();
    List<ValueInfo> fed = choose(model.inputs(), inputNames, needed, inputCols);
    if (!fed.containsAll(needed)) {
      throw new IllegalArgumentException("the model takes " + needed + ", but inputNames has only " + fed);
    }
    return fed;
  }

  private List<ValueInfo> outputs(ShippedModel model) {
    List<ValueInfo> first = model.outputs().stream().limit(required(outputCols).length).toList();
    return choose(model.outputs(), outputNames, first, outputCols);
  }

  private List<ValueInfo> choose(List<ValueInfo> all, StringArrayParam names, List<ValueInfo> usual,
      StringArrayParam columns) {
    List<ValueInfo> chosen =
        isDefined(names) ? Stream.of(getOrDefault(names)).map(name -> named(all, name)).toList() : usual;
    if (chosen.size() != required(columns).length) {
      throw new IllegalArgumentException(columns.name() + " must have one column for each of " + chosen);
    }
    return chosen;
  }

  static ValueInfo named(List<ValueInfo> values, String name) {
    return values.stream().filter(value -> value.name().equals(name)).findAny()
        .orElseThrow(() -> new IllegalArgumentException("'" + name + "' is none of " + values));
  }

  private ModelOptions options() {
    Map<String, List<String>> values = new HashMap<>();
    for (String setting : isDefined(modelOptions) ? getOrDefault(modelOptions) : new String[0]) {
      String[] parts = setting.split("=", 2);
      if (parts.length != 2) {
        throw new IllegalArgumentException("the model option '" + setting + "' is not key=value");
      }
      values.computeIfAbsent(parts[0], key -> new ArrayList<>()).add(parts[1]);
    }
    ModelOptions options = ModelOptions.DEFAULT;
    for (Map.Entry<String, List<String>> entry : values.entrySet()) {
      options = options.set(entry.getKey(), entry.getValue().toArray(new String[0]));
    }
    return options;
  }
}
