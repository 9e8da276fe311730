package dev.spindle.langchain4j;

import ai.djl.huggingface.tokenizers.jni.LibUtils;
import ai.djl.huggingface.tokenizers.jni.TokenizersLibrary;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.ref.Cleaner;
import java.lang.ref.Reference;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.ReadWriteLock;
import java.util.concurrent.locks.ReentrantReadWriteLock;

/**
 * Hugging Face's tokenizers, through DJL's binding. Its lower layer is used, because HuggingFaceTokenizer reports its
 * use over the network, and makes a string and a span for every token.
 */
final class Tokenizer implements AutoCloseable {
  record Tokens(long[] ids, long[] types) {}

  private static final TokenizersLibrary LIBRARY = TokenizersLibrary.LIB;
  private static final Cleaner CLEANER = Cleaner.create();

  private final long handle;
  private final Cleaner.Cleanable deletion;
  private final ReadWriteLock users = new ReentrantReadWriteLock();
  private boolean closed;

  Tokenizer(Path json, int maxTokens) {
    // On a machine with CUDA, DJL would otherwise download a build for it.
    System.getProperties().putIfAbsent("RUST_FLAVOR", "cpu");
    LibUtils.checkStatus();
    long created;
    try {
      created = LIBRARY.createTokenizerFromString(Files.readString(json));
    } catch (IOException error) {
      throw new UncheckedIOException("cannot read " + json, error);
    } catch (RuntimeException error) {
      throw new IllegalArgumentException(json + " is not a tokenizer.json: " + error.getMessage(), error);
    }
    handle = created;
    deletion = CLEANER.register(this, () -> LIBRARY.deleteTokenizer(created));
    LIBRARY.disablePadding(handle);
    LIBRARY.setTruncation(handle, maxTokens, "LONGEST_FIRST", 0);
  }

  /** {@code second} is null for a single text. */
  Tokens encode(String first, String second) {
    Lock lock = users.readLock();
    lock.lock();
    try {
      if (closed) {
        throw new IllegalStateException("the model is closed");
      }
      long encoding = second == null ? LIBRARY.encode(handle, wellFormed(first), true)
          : LIBRARY.encodeDual(handle, wellFormed(first), wellFormed(second), true);
      try {
        return new Tokens(LIBRARY.getTokenIds(encoding), LIBRARY.getTypeIds(encoding));
      } finally {
        LIBRARY.deleteEncoding(encoding);
      }
    } finally {
      lock.unlock();
      Reference.reachabilityFence(this);
    }
  }

  /** Half a surrogate pair, as splitting a text can leave, would garble every emoji in it. */
  private static String wellFormed(String text) {
    int[] points = text.codePoints().map(c -> Character.getType(c) == Character.SURROGATE ? 0xfffd : c).toArray();
    return new String(points, 0, points.length);
  }

  @Override
  public void close() {
    Lock lock = users.writeLock();
    lock.lock();
    try {
      closed = true;
      deletion.clean();
    } finally {
      lock.unlock();
    }
  }
}
