package dev.spindle;

import java.lang.ref.PhantomReference;
import java.lang.ref.Reference;
import java.lang.ref.ReferenceQueue;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicInteger;

/**
 * Owns a native object, which is freed when the handle is closed and its last user is done. Handles whose owners were
 * collected are closed when the next one is made; a Cleaner's thread could keep the class loader alive for good.
 */
final class Handle extends PhantomReference<Object> {
  private static final int CLOSED = 1;
  private static final int USER = 2;
  private static final long FEWEST_BYTES_TO_COLLECT = 512L << 20;
  private static final ReferenceQueue<Object> FORGOTTEN = new ReferenceQueue<>();
  private static final Set<Handle> OPEN = ConcurrentHashMap.newKeySet();
  private static volatile long bytesToCollect = FEWEST_BYTES_TO_COLLECT;

  private final String what;
  private final long address;
  private final AtomicInteger state = new AtomicInteger();

  /** The owner must stay reachable while it passes the handle to a message. */
  Handle(Object owner, String what, long address) {
    super(owner, FORGOTTEN);
    this.what = what;
    this.address = address;
    OPEN.add(this);
    closeForgotten();
  }

  long acquire() {
    for (int seen = state.get(); (seen & CLOSED) == 0; seen = state.get()) {
      if (state.compareAndSet(seen, seen + USER)) {
        return address;
      }
    }
    throw new IllegalStateException("the " + what + " is closed");
  }

  void release() {
    if (state.addAndGet(-USER) == CLOSED) {
      free();
    }
  }

  void close() {
    if (state.getAndUpdate(seen -> seen | CLOSED) == 0) {
      free();
    }
  }

  boolean isClosed() {
    return (state.get() & CLOSED) != 0;
  }

  private void free() {
    OPEN.remove(this);
    try (Message message = Message.take()) {
      message.put(address).send(Command.FREE);
    }
  }

  static void closeForgotten() {
    for (Reference<?> handle = FORGOTTEN.poll(); handle != null; handle = FORGOTTEN.poll()) {
      ((Handle) handle).close();
    }
  }

  /**
   * Called before a load. The collector does not feel native memory, so it is asked to look for forgotten models each
   * time that memory has doubled, as the JDK does for direct buffers.
   */
  static void makeRoom() {
    if (Spindle.nativeBytes() < bytesToCollect) {
      return;
    }
    System.gc();
    // They reach the queue only some time later.
    OPEN.stream().filter(handle -> handle.refersTo(null)).forEach(Handle::close);
    bytesToCollect = Math.max(FEWEST_BYTES_TO_COLLECT, 2 * Spindle.nativeBytes());
  }
}
