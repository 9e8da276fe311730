package dev.spindle.langchain4j;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.node.MissingNode;
import dev.spindle.Model;
import dev.spindle.ModelOptions;
import dev.spindle.Spindle;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Objects;
import java.util.concurrent.Executor;
import java.util.concurrent.ForkJoinPool;

/**
 * What embedding and scoring models have in common.
 *
 * @param <B> the builder's own class
 */
public abstract sealed class TextModelBuilder<B extends TextModelBuilder<B>>
    permits SpindleEmbeddingModel.Builder, SpindleScoringModel.Builder {
  private static final int FEWEST_TOKENS = 8;
  private static final int USUAL_TOKENS = 512;

  private final Path model;
  private final Path tokenizer;
  private ModelOptions options = ModelOptions.DEFAULT;
  private int maxTokens;
  private int batchTokens = 512;
  private int threads;
  private Executor executor = ForkJoinPool.commonPool();

  TextModelBuilder(Path model, Path tokenizer) {
    this.model = Objects.requireNonNull(model, "model");
    this.tokenizer = Objects.requireNonNull(tokenizer, "tokenizer");
  }

  abstract B self();

  /** How the model is loaded. */
  public B options(ModelOptions value) {
    options = Objects.requireNonNull(value, "options");
    return self();
  }

  /** Longer texts are cut. By default, as sentence_bert_config.json beside the tokenizer says, or else 512. */
  public B maxTokens(int value) {
    maxTokens = atLeast(FEWEST_TOKENS, value, "maxTokens");
    return self();
  }

  /** The most tokens in one run, by default 512. With 1, each text runs alone. */
  public B batchTokens(int value) {
    batchTokens = atLeast(1, value, "batchTokens");
    return self();
  }

  /** The most threads that one call uses, the caller included. By default, {@link Spindle#threads()}. */
  public B threads(int value) {
    threads = atLeast(1, value, "threads");
    return self();
  }

  /** Lends the threads that help the caller. By default, the common pool. */
  public B executor(Executor value) {
    executor = Objects.requireNonNull(value, "executor");
    return self();
  }

  private static int atLeast(int least, int value, String name) {
    if (value < least) {
      throw new IllegalArgumentException(name + " is " + value + "; it must be at least " + least);
    }
    return value;
  }

  /** One of sentence-transformers' files beside the tokenizer; a missing node if there is none. */
  JsonNode config(String name) {
    Path file = tokenizer.resolveSibling(name);
    try {
      return Files.exists(file) ? new ObjectMapper().readTree(Files.readString(file)) : MissingNode.getInstance();
    } catch (IOException error) {
      throw new UncheckedIOException("cannot read " + file, error);
    }
  }

  TextModel load() {
    int limit =
        maxTokens > 0 ? maxTokens : config("sentence_bert_config.json").path("max_seq_length").asInt(USUAL_TOKENS);
    Tokenizer loaded = new Tokenizer(tokenizer, atLeast(FEWEST_TOKENS, limit, "max_seq_length"));
    try {
      Workers workers = new Workers(executor, threads > 0 ? threads : Spindle.threads());
      return new TextModel(Model.load(model, threads > 0 ? options.threads(threads) : options), loaded, workers,
          batchTokens);
    } catch (RuntimeException error) {
      loaded.close();
      throw error;
    }
  }
}
