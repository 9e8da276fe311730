package dev.spindle.langchain4j;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import dev.langchain4j.data.embedding.Embedding;
import dev.langchain4j.data.segment.TextSegment;
import dev.langchain4j.model.embedding.EmbeddingModel;
import dev.langchain4j.model.scoring.ScoringModel;
import dev.langchain4j.store.embedding.CosineSimilarity;
import dev.spindle.DataType;
import dev.spindle.Graph;
import dev.spindle.Variable;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.List;
import java.util.Random;
import java.util.function.Function;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class TextModelsTest {
  private static final Path MINILM = Path.of(System.getProperty("spindle.root"), "build/java/all-MiniLM-L6-v2");
  private static final Path MODEL = MINILM.resolve("onnx/model.onnx");
  private static final Path TOKENIZER = MINILM.resolve("tokenizer.json");

  @TempDir Path folder;

  private static List<TextSegment> segments(String... texts) {
    return Stream.of(texts).map(TextSegment::from).toList();
  }

  @Test
  void embeddingsMatchSentenceTransformersInBatchesAndAlone() throws IOException {
    JsonNode expected = new ObjectMapper().readTree(getClass().getResourceAsStream("/sentence_transformers.json"));
    List<TextSegment> texts = expected.findValuesAsText("text").stream().map(TextSegment::from).toList();
    try (SpindleEmbeddingModel model = SpindleEmbeddingModel.builder(MODEL, TOKENIZER).build()) {
      List<Embedding> together = model.embedAll(texts).content();
      for (int i = 0; i < texts.size(); i++) {
        Embedding reference =
            Embedding.from(new ObjectMapper().convertValue(expected.get(i).get("vector"), float[].class));
        assertTrue(CosineSimilarity.between(reference, together.get(i)) >= 0.9999, texts.get(i).text());
        assertArrayEquals(reference.vector(), model.embed(texts.get(i)).content().vector(), 1e-4f);
      }
      assertEquals(384, model.dimension());
      assertEquals(List.of(), model.embedAll(List.of()).content());
      assertArrayEquals(model.embed("half \ufffd an 😀").content().vector(),
          model.embed("half \ud83d an 😀").content().vector());
    }
  }

  @Test
  void batchesHoldEveryTextOnceWithinTheirLimits() {
    int[] lengths = new Random(1).ints(500, 2, 90).toArray();
    List<int[]> batches = TextModel.batches(lengths, 256, 16);
    assertArrayEquals(IntStream.range(0, 500).toArray(),
        batches.stream().flatMapToInt(IntStream::of).sorted().toArray());
    assertTrue(batches.size() < 125);
    for (int[] batch : batches) {
      int padded = batch.length * lengths[batch[0]];
      assertTrue(padded <= 256 && padded - IntStream.of(batch).map(i -> lengths[i]).sum() <= 16);
    }
  }

  /** Saves a model of the three usual inputs, as floats. */
  private Path save(Function<List<Variable>, Variable> formula) {
    try (Graph graph = new Graph()) {
      graph.output(formula.apply(Stream.of("input_ids", "attention_mask", "token_type_ids")
          .map(name -> graph.input(name, DataType.INT32, -1, -1).cast(DataType.FLOAT32)).toList()));
      graph.save(folder.resolve("model.sdfb"));
      return folder.resolve("model.sdfb");
    }
  }

  @Test
  void scoresSeeTheQueryFirstAndEachTextSecond() {
    // 100 for each token of the second part, and 1 for each of both.
    Path counter = save(inputs -> inputs.get(2).mul(100).add(inputs.get(1)).sum(1));
    SpindleScoringModel model = SpindleScoringModel.builder(counter, TOKENIZER).maxTokens(10).build();
    List<TextSegment> texts = segments("one", "one two three", "word ".repeat(50));
    assertEquals(List.of(206.0, 408.0, 610.0), model.scoreAll(texts, "a query").content());
    model.close();
    assertThrows(IllegalStateException.class, () -> model.score("one", "a query"));
  }

  @Test
  void theManualsListingRuns() throws IOException {
    Path ids = save(inputs -> inputs.get(0).graph().expandDims(inputs.get(0), 2));
    Files.copy(ids, Path.of("model.onnx"), StandardCopyOption.REPLACE_EXISTING);
    Path itsTokenizer = Files.copy(TOKENIZER, Path.of("tokenizer.json"), StandardCopyOption.REPLACE_EXISTING);
    Path crossEncoder = save(inputs -> inputs.get(1).sum(1));
    EmbeddingModel embedder = SpindleEmbeddingModel.builder(Path.of("model.onnx"), Path.of("tokenizer.json")).build();
    ScoringModel reranker = SpindleScoringModel.builder(crossEncoder, itsTokenizer).build();
    assertArrayEquals(new float[] {1}, embedder.embed("one").content().vector());
    assertEquals(5, reranker.score("one", "two").content());
  }

  @Test
  void poolingFollowsTheConfigurationBesideTheTokenizer() throws IOException {
    Path ids = save(inputs -> inputs.get(0).graph().expandDims(inputs.get(0), 2));
    Path tokenizer = Files.copy(TOKENIZER, folder.resolve("tokenizer.json"));
    Files.writeString(Files.createDirectory(folder.resolve("1_Pooling")).resolve("config.json"),
        "{\"pooling_mode_cls_token\": true}");
    SpindleEmbeddingModel.Builder builder = SpindleEmbeddingModel.builder(ids, tokenizer).normalize(false);
    List<TextSegment> texts = segments("one", "one two");
    assertArrayEquals(new float[] {101}, builder.build().embedAll(texts).content().get(0).vector());
    assertArrayEquals(new float[] {102},
        builder.pooling(SpindleEmbeddingModel.Pooling.LAST).build().embedAll(texts).content().get(0).vector());
  }

  @Test
  void wrongFilesAreNamed() throws IOException {
    Path notJson = Files.writeString(folder.resolve("vocab.txt"), "[PAD]");
    assertTrue(assertThrows(IllegalArgumentException.class, SpindleEmbeddingModel.builder(MODEL, notJson)::build)
        .getMessage().contains("vocab.txt"));
    Path digits = Path.of(System.getProperty("spindle.root"), "examples/digits/digits.onnx");
    assertTrue(assertThrows(IllegalArgumentException.class, SpindleEmbeddingModel.builder(digits, TOKENIZER)::build)
        .getMessage().contains("[image]"));
  }
}
