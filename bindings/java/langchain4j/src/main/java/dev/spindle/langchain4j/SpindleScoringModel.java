package dev.spindle.langchain4j;

import dev.langchain4j.data.segment.TextSegment;
import dev.langchain4j.model.output.Response;
import dev.langchain4j.model.output.TokenUsage;
import dev.langchain4j.model.scoring.ScoringModel;
import dev.spindle.NDArray;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;

/** Scores texts against a query with a cross-encoder, in this process. Any number of threads may share one. */
public final class SpindleScoringModel implements ScoringModel, AutoCloseable {
  private final TextModel model;
  private final boolean normalize;

  private SpindleScoringModel(Builder builder) {
    normalize = builder.normalize;
    model = builder.load();
  }

  /** Starts with a model's file and its tokenizer.json. */
  public static Builder builder(Path model, Path tokenizer) {
    return new Builder(model, tokenizer);
  }

  @Override
  public Response<List<Double>> scoreAll(List<TextSegment> segments, String query) {
    List<String> texts = segments.stream().map(TextSegment::text).toList();
    List<TextModel.Result> results = model.run(Objects.requireNonNull(query, "query"), texts, this::score);
    return Response.from(results.stream().map(result -> (double) result.values()[0]).toList(),
        new TokenUsage(results.stream().mapToInt(TextModel.Result::tokens).sum()));
  }

  private float[] score(NDArray logits, int tokens) {
    if (logits.rank() > 1 || logits.length() < 1 || logits.length() > 2) {
      throw new IllegalArgumentException(
          "a scoring model gives one or two logits per text; this one gives " + Arrays.toString(logits.shape()));
    }
    NDArray logOdds = logits.length() == 2 ? logits.select(0, 1).sub(logits.select(0, 0)) : logits;
    return (normalize ? logOdds.sigmoid() : logOdds).toFloatArray();
  }

  /** Frees the model and the tokenizer. Calls in progress finish or throw. */
  @Override
  public void close() {
    model.close();
  }

  /** Chooses how texts are scored. */
  public static final class Builder extends TextModelBuilder<Builder> {
    private boolean normalize;

    private Builder(Path model, Path tokenizer) {
      super(model, tokenizer);
    }

    /** With true, scores are probabilities. By default they are logits. */
    public Builder normalize(boolean value) {
      normalize = value;
      return this;
    }

    /** Loads the model. */
    public SpindleScoringModel build() {
      return new SpindleScoringModel(this);
    }

    @Override
    Builder self() {
      return this;
    }
  }
}
