package dev.spindle.langchain4j;

import dev.spindle.DataType;
import dev.spindle.Model;
import dev.spindle.NDArray;
import dev.spindle.ValueInfo;
import dev.spindle.langchain4j.Tokenizer.Tokens;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * Runs a text encoder on many texts. They are sorted by length into batches with next to no padding. Each thread
 * tokenizes and then runs whole batches, so the cores never wait for each other inside a layer.
 */
final class TextModel implements AutoCloseable {
  private static final String IDS = "input_ids";
  private static final String MASK = "attention_mask";
  private static final String TYPES = "token_type_ids";
  private static final String POSITIONS = "position_ids";
  /** About what a further run costs, since it streams all weights once more. */
  private static final int MOST_PADDING = 16;

  /** Reads one text's part of an output, which may end in padding. */
  interface Reader {
    float[] read(NDArray row, int tokens);
  }

  record Result(float[] values, int tokens) {}

  private final Model model;
  private final Tokenizer tokenizer;
  private final Workers workers;
  private final int batchTokens;
  private final int mostPadding;
  private final int output;
  /** Of every run, if the model fixes it; else -1. */
  private final int fixedLength;

  /** Closes the model if it throws. */
  TextModel(Model model, Tokenizer tokenizer, Workers workers, int batchTokens) {
    this.model = model;
    this.tokenizer = tokenizer;
    this.workers = workers;
    List<String> names = model.inputs().stream().filter(input -> !input.hasDefault()).map(ValueInfo::name).toList();
    ValueInfo ids = model.inputs().stream().filter(input -> input.name().equals(IDS)).findAny().orElse(null);
    if (ids == null || !List.of(IDS, MASK, TYPES, POSITIONS).containsAll(names)) {
      model.close();
      throw new IllegalArgumentException("a text model takes " + IDS + ", and may take " + MASK + ", " + TYPES + " and "
          + POSITIONS + "; this one takes " + names);
    }
    long[] shape = ids.shape();
    boolean isMatrix = shape != null && shape.length == 2;
    fixedLength = isMatrix && names.contains(MASK) ? (int) shape[1] : -1;
    this.batchTokens = isMatrix && shape[0] == 1 || model.mixesRows() ? 1 : batchTokens;
    mostPadding = names.contains(MASK) ? MOST_PADDING : 0;
    output = Math.max(model.outputs().stream().map(ValueInfo::name).toList().indexOf("sentence_embedding"), 0);
  }

  /** Encodes each text, after {@code query} as a pair unless that is null. Results are in the texts' order. */
  List<Result> run(String query, List<String> texts, Reader reader) {
    Tokens[] tokens = new Tokens[texts.size()];
    workers.forEach(tokens.length, i -> {
      tokens[i] = query == null ? tokenizer.encode(texts.get(i), null) : tokenizer.encode(query, texts.get(i));
    });
    int[] lengths = Stream.of(tokens).mapToInt(text -> text.ids().length).toArray();
    List<int[]> batches = batches(lengths, batchTokens, mostPadding);
    Result[] results = new Result[tokens.length];
    workers.forEach(batches.size(), b -> {
      int[] members = batches.get(b);
      NDArray values = runBatch(IntStream.of(members).mapToObj(i -> tokens[i]).toList());
      for (int row = 0; row < members.length; row++) {
        int length = lengths[members[row]];
        results[members[row]] = new Result(reader.read(values.select(0, row), length), length);
      }
    });
    return List.of(results);
  }

  /** Lists of indices, from the longest texts to the shortest, so that the threads finish together. */
  static List<int[]> batches(int[] lengths, int batchTokens, int mostPadding) {
    int[] order = IntStream.range(0, lengths.length).boxed().sorted(Comparator.comparingInt(i -> -lengths[i]))
        .mapToInt(i -> i).toArray();
    List<int[]> batches = new ArrayList<>();
    int first = 0;
    int padding = 0;
    for (int end = 1; end <= order.length; end++) {
      int longest = lengths[order[first]];
      padding += end < order.length ? longest - lengths[order[end]] : 0;
      if (end == order.length || padding > mostPadding || (long) (end - first + 1) * longest > batchTokens) {
        batches.add(Arrays.copyOfRange(order, first, end));
        first = end;
        padding = 0;
      }
    }
    return batches;
  }

  private NDArray runBatch(List<Tokens> rows) {
    int length = Math.max(rows.get(0).ids().length, fixedLength);
    Map<String, NDArray> inputs = new HashMap<>();
    for (ValueInfo input : model.inputs()) {
      if (!List.of(IDS, MASK, TYPES, POSITIONS).contains(input.name())) {
        continue;
      }
      long[] values = new long[rows.size() * length];
      for (int row = 0; row < rows.size(); row++) {
        Tokens text = rows.get(row);
        for (int i = 0; i < text.ids().length; i++) {
          values[row * length + i] = switch (input.name()) {
            case IDS -> text.ids()[i];
            case TYPES -> text.types()[i];
            case POSITIONS -> i;
            default -> 1;
          };
        }
      }
      NDArray array = NDArray.of(values, rows.size(), length);
      inputs.put(input.name(), input.dataType() == DataType.INT64 ? array : array.cast(input.dataType()));
    }
    return model.run(inputs).get(model.outputs().get(output).name());
  }

  @Override
  public void close() {
    model.close();
    tokenizer.close();
  }
}
