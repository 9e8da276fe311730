package dev.spindle.langchain4j;

import com.fasterxml.jackson.databind.JsonNode;
import dev.langchain4j.data.embedding.Embedding;
import dev.langchain4j.data.segment.TextSegment;
import dev.langchain4j.model.embedding.DimensionAwareEmbeddingModel;
import dev.langchain4j.model.output.Response;
import dev.langchain4j.model.output.TokenUsage;
import dev.spindle.DataType;
import dev.spindle.NDArray;
import java.nio.file.Path;
import java.util.List;

/** Embeds texts in this process, with a model file and its tokenizer.json. Any number of threads may share one. */
public final class SpindleEmbeddingModel extends DimensionAwareEmbeddingModel implements AutoCloseable {
  /** How the tokens' vectors become one. A model that gives one vector per text needs none. */
  public enum Pooling {
    /** Their mean. */
    MEAN,
    /** The first token's. */
    CLS,
    /** The last token's. */
    LAST
  }

  private final TextModel model;
  private final Pooling pooling;
  private final boolean normalize;

  private SpindleEmbeddingModel(Builder builder) {
    pooling = builder.pooling != null ? builder.pooling : poolingOf(builder.config("1_Pooling/config.json"));
    normalize = builder.normalize;
    model = builder.load();
  }

  /** Starts with a model's file and its tokenizer.json. */
  public static Builder builder(Path model, Path tokenizer) {
    return new Builder(model, tokenizer);
  }

  private static Pooling poolingOf(JsonNode config) {
    String mode = config.path("pooling_mode").asText();
    if (config.isMissingNode() || mode.equals("mean") || config.path("pooling_mode_mean_tokens").asBoolean()) {
      return Pooling.MEAN;
    } else if (mode.equals("cls") || config.path("pooling_mode_cls_token").asBoolean()) {
      return Pooling.CLS;
    } else if (mode.equals("lasttoken") || config.path("pooling_mode_lasttoken").asBoolean()) {
      return Pooling.LAST;
    }
    throw new IllegalArgumentException("the pooling is none of mean, CLS and last token: " + config);
  }

  @Override
  public Response<List<Embedding>> embedAll(List<TextSegment> segments) {
    List<TextModel.Result> results = model.run(null, segments.stream().map(TextSegment::text).toList(), this::pool);
    return Response.from(results.stream().map(result -> Embedding.from(result.values())).toList(),
        new TokenUsage(results.stream().mapToInt(TextModel.Result::tokens).sum()));
  }

  private float[] pool(NDArray row, int tokens) {
    NDArray vector = row.rank() < 2 ? row : switch (pooling) {
      case MEAN -> row.slice(0, 0, tokens).mean(0);
      case CLS -> row.select(0, 0);
      case LAST -> row.select(0, tokens - 1);
    };
    vector = vector.cast(DataType.FLOAT32);
    double norm = normalize ? vector.norm2().getDouble() : 0;
    return (norm > 0 ? vector.div(norm) : vector).toFloatArray();
  }

  /** Frees the model and the tokenizer. Calls in progress finish or throw. */
  @Override
  public void close() {
    model.close();
  }

  /** Chooses how texts are embedded. */
  public static final class Builder extends TextModelBuilder<Builder> {
    private Pooling pooling;
    private boolean normalize = true;

    private Builder(Path model, Path tokenizer) {
      super(model, tokenizer);
    }

    /** By default, as 1_Pooling/config.json beside the tokenizer says, or else the mean. */
    public Builder pooling(Pooling value) {
      pooling = value;
      return this;
    }

    /** Whether vectors get length 1, as they do by default. */
    public Builder normalize(boolean value) {
      normalize = value;
      return this;
    }

    /** Loads the model. */
    public SpindleEmbeddingModel build() {
      return new SpindleEmbeddingModel(this);
    }

    @Override
    Builder self() {
      return this;
    }
  }
}
