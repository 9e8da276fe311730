package dev.spindle.benchmarks;

import dev.langchain4j.data.segment.TextSegment;
import dev.langchain4j.model.embedding.EmbeddingModel;
import dev.langchain4j.model.embedding.onnx.allminilml6v2.AllMiniLmL6V2EmbeddingModel;
import dev.langchain4j.store.embedding.CosineSimilarity;
import dev.spindle.langchain4j.SpindleEmbeddingModel;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.Param;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.State;

/** all-MiniLM-L6-v2 in f32 on 2,000 sentences, beside LangChain4j's own embedder. Both use every core. */
@State(Scope.Thread)
public class Embedding {
  private static final Path FOLDER = Path.of("build/java/all-MiniLM-L6-v2");
  private static final Path CHOSEN = Path.of("build/java/sentences-5-to-60.txt");
  private static final int SENTENCES = 2000;

  private List<TextSegment> sentences;

  private static SpindleEmbeddingModel load() {
    return SpindleEmbeddingModel.builder(FOLDER.resolve("onnx/model.onnx"), FOLDER.resolve("tokenizer.json")).build();
  }

  /** Picks the sentences once, and checks that the two embedders agree on some of them. */
  static void prepare() throws IOException {
    if (Files.exists(CHOSEN)) {
      return;
    }
    try (SpindleEmbeddingModel ours = load()) {
      List<String> chosen = Files.readAllLines(Path.of("build/java/sentences.txt")).stream().filter(text -> {
        int tokens = ours.embed(text).tokenUsage().inputTokenCount();
        return tokens >= 5 && tokens <= 60;
      }).limit(SENTENCES).toList();
      EmbeddingModel peer = new AllMiniLmL6V2EmbeddingModel();
      double worst = chosen.stream().limit(50)
          .mapToDouble(text -> CosineSimilarity.between(ours.embed(text).content(), peer.embed(text).content())).min()
          .orElse(0);
      if (chosen.size() < SENTENCES || worst < 0.9999) {
        throw new IllegalStateException(chosen.size() + " sentences, and a cosine of " + worst);
      }
      Files.write(CHOSEN, chosen);
    }
  }

  @Setup
  public void read() throws IOException {
    sentences = Files.readAllLines(CHOSEN).stream().map(TextSegment::from).toList();
  }

  /** Spindle's side. */
  @State(Scope.Thread)
  public static class Ours {
    final EmbeddingModel model = load();
  }

  /** LangChain4j's side. */
  @State(Scope.Thread)
  public static class Peer {
    /** Its default runs a text on each core. The other way runs one text at a time on all of them. */
    @Param({"default", "serial"})
    public String executor;

    EmbeddingModel model;

    @Setup
    public void open() {
      model = executor.equals("serial") ? new AllMiniLmL6V2EmbeddingModel(Runnable::run)
          : new AllMiniLmL6V2EmbeddingModel();
    }
  }

  @Benchmark
  public Object embedSpindle(Ours ours) {
    return ours.model.embedAll(sentences);
  }

  @Benchmark
  public Object embedPeer(Peer peer) {
    return peer.model.embedAll(sentences);
  }
}
