package dev.spindle.spark;

import dev.spindle.Model;
import dev.spindle.ModelOptions;
import dev.spindle.NDArray;
import dev.spindle.Ops;
import dev.spindle.SpindleException;
import dev.spindle.ValueInfo;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.stream.LongStream;
import org.apache.spark.TaskContext;
import org.apache.spark.api.java.function.MapPartitionsFunction;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;

/**
 * Runs the model over one partition, and keeps the rows' order. Of each window of rows, those with the same shapes
 * share a run. It holds no native handle, so it can be serialised.
 */
record PartitionRunner(Shipment shipment, ModelOptions options, List<String> inputColumns, List<String> inputNames,
    List<String> outputNames, String idColumn, int batchSize) implements MapPartitionsFunction<Row, Row> {

  private record Pending(long number, Row row, List<NDArray> inputs, Object[] cells) {}

  @Override
  public Iterator<Row> call(Iterator<Row> rows) {
    return rows.hasNext() ? new Results(rows) : rows;
  }

  private final class Results implements Iterator<Row> {
    private final Model model = ExecutorModels.forTask(shipment, options.outputs(outputNames.toArray(new String[0])));
    private final List<ValueInfo> inputs =
        inputNames.stream().map(name -> SpindleTransformer.named(model.inputs(), name)).toList();
    /** The batch size that the model insists on, or -1. */
    private final long fixedRows = inputs.stream().map(ValueInfo::shape)
        .mapToLong(shape -> shape == null || shape.length == 0 ? -1 : shape[0]).max().orElse(-1);
    private final Iterator<Row> rows;
    private final Queue<Pending> done = new ArrayDeque<>();
    private long count;

    Results(Iterator<Row> rows) {
      this.rows = rows;
    }

    @Override
    public boolean hasNext() {
      return !done.isEmpty() || rows.hasNext();
    }

    @Override
    public Row next() {
      if (done.isEmpty()) {
        runWindow();
      }
      return RowFactory.create(done.remove().cells());
    }

    private void runWindow() {
      Map<List<String>, List<Pending>> byShapes = new LinkedHashMap<>();
      while (done.size() < (fixedRows > 0 ? fixedRows : batchSize) && rows.hasNext()) {
        Pending pending = read(rows.next(), count++);
        List<String> shapes = pending.inputs().stream().map(input -> Arrays.toString(input.shape())).toList();
        byShapes.computeIfAbsent(shapes, key -> new ArrayList<>()).add(pending);
        done.add(pending);
      }
      byShapes.values().forEach(this::runOrBlame);
    }

    private Pending read(Row row, long number) {
      Pending pending = new Pending(number, row, new ArrayList<>(), new Object[row.size() + outputNames.size()]);
      Arrays.setAll(pending.cells(), i -> i < row.size() ? row.get(i) : null);
      for (int i = 0; i < inputs.size(); i++) {
        try {
          pending.inputs().add(Cells.toArray(row.getAs(inputColumns.get(i)), inputs.get(i)));
        } catch (IllegalArgumentException | SpindleException error) {
          throw blame(pending, "column '" + inputColumns.get(i) + "' cannot feed " + inputs.get(i) + ": ", error);
        }
      }
      return pending;
    }

    /** A batch that fails is halved until one row is left. */
    private void runOrBlame(List<Pending> batch) {
      try {
        run(batch);
      } catch (SpindleException error) {
        if (batch.size() == 1) {
          throw blame(batch.get(0), "", error);
        }
        runOrBlame(batch.subList(0, batch.size() / 2));
        runOrBlame(batch.subList(batch.size() / 2, batch.size()));
      }
    }

    private void run(List<Pending> batch) {
      long size = Math.max(batch.size(), fixedRows);
      Map<String, NDArray> arrays = new HashMap<>();
      for (int i = 0; i < inputs.size(); i++) {
        List<NDArray> parts = new ArrayList<>();
        for (int row = 0; row < size; row++) {
          NDArray part = batch.get(Math.min(row, batch.size() - 1)).inputs().get(i);
          parts.add(part.reshape(LongStream.concat(LongStream.of(1), LongStream.of(part.shape())).toArray()));
        }
        arrays.put(inputNames.get(i), Ops.concat(parts, 0));
      }
      Map<String, NDArray> results = model.run(arrays);
      for (int i = 0; i < outputNames.size(); i++) {
        NDArray result = results.get(outputNames.get(i));
        if (result.rank() == 0 || result.size(0) != size) {
          throw new IllegalArgumentException("the output '" + outputNames.get(i) + "' has the shape "
              + Arrays.toString(result.shape()) + " for " + size + " rows; its first axis must be the batch");
        }
        for (int row = 0; row < batch.size(); row++) {
          batch.get(row).cells()[batch.get(row).row().size() + i] = Cells.toCell(result.select(0, row));
        }
      }
    }

    private BadRowException blame(Pending bad, String what, RuntimeException error) {
      String id = idColumn == null ? "" : " (" + idColumn + " = " + bad.row().getAs(idColumn) + ")";
      return new BadRowException(
          "row " + bad.number() + " of partition " + TaskContext.getPartitionId() + id + ": " + what
          + error.getMessage(), error);
    }
  }
}
