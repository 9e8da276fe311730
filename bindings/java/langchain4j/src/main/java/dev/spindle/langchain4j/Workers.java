package dev.spindle.langchain4j;

import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.IntConsumer;

/** Shares tasks between the caller and an executor's threads. The caller never waits for a thread to turn up. */
record Workers(Executor executor, int threads) {
  /** Runs tasks 0 to count - 1, starting them in order, and rethrows the first failure. */
  void forEach(int count, IntConsumer task) {
    AtomicInteger next = new AtomicInteger();
    AtomicInteger left = new AtomicInteger(count);
    AtomicReference<Throwable> failure = new AtomicReference<>();
    CompletableFuture<Void> done = new CompletableFuture<>();
    Runnable work = () -> {
      for (int i = next.getAndIncrement(); i < count; i = next.getAndIncrement()) {
        try {
          if (failure.get() == null) {
            task.accept(i);
          }
        } catch (RuntimeException | Error error) {
          failure.compareAndSet(null, error);
        }
        if (left.decrementAndGet() == 0) {
          done.complete(null);
        }
      }
    };
    for (int helpers = Math.min(threads, count) - 1; helpers > 0; helpers--) {
      try {
        executor.execute(work);
      } catch (RejectedExecutionException busy) {
        break;
      }
    }
    work.run();
    if (count > 0) {
      done.join();
    }
    if (failure.get() instanceof Error error) {
      throw error;
    } else if (failure.get() instanceof RuntimeException error) {
      throw error;
    }
  }
}
