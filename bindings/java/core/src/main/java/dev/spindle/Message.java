package dev.spindle;

import java.io.ByteArrayOutputStream;
import java.lang.ref.Reference;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.StandardCharsets;
import java.nio.file.FileSystems;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicReferenceArray;
import java.util.function.Function;

/**
 * One request to the engine and its reply, which take one crossing of JNI. jni/call.h is the other half.
 *
 * <p>Both are lists of 64-bit words. A reply starts with a status. Text is its length in bytes and then its UTF-8, and
 * a list is its length and then its entries. An array is its type's number (0 if it is left out), its shape, its
 * strides and one of three places: small ones are copied through the payload, a block of direct memory; large ones are
 * named by an index into a list of Java arrays; direct ones are named by address.
 */
final class Message implements AutoCloseable {
  private static final int IN_PAYLOAD = 0;
  private static final int ON_HEAP = 1;
  private static final int DIRECT = 2;
  private static final int FEWEST_WORDS = 256;
  private static final int PAYLOAD_BYTES = 64 << 10;
  private static final int CACHE_LINE = 64;

  // A pool, since a ThreadLocal would pin the class loader and cost a payload per virtual thread. Each slot has a cache
  // line to itself.
  private static final int SLOTS = 256;
  private static final int SLOT_STEP = 16;
  private static final AtomicReferenceArray<Message> IDLE = new AtomicReferenceArray<>(SLOTS * SLOT_STEP);

  private final Memory payload = Memory.allocate(PAYLOAD_BYTES);
  private final long[] ownWords = new long[FEWEST_WORDS];
  /** The arrays that the request names, which also keeps direct memory alive. */
  private final List<Object> references = new ArrayList<>();
  private final List<Handle> handles = new ArrayList<>();
  /** Brings the engine's writes from the payload, or from a dense stand-in, to the caller's arrays. */
  private final List<Runnable> writeBacks = new ArrayList<>();
  private long[] words = ownWords;
  private int next;
  private int used;
  private Object[] results;
  private int slot = -1;

  /** Closing gives it back. */
  static Message take() {
    Library.load();
    int home = (int) Thread.currentThread().getId() & (SLOTS - 1);
    Message message = IDLE.getAndSet(home * SLOT_STEP, null);
    // A new thread takes over what an old one left, so there are only as many messages as calls at one time.
    for (int i = 0; message == null && i < IDLE.length(); i += SLOT_STEP) {
      message = IDLE.get(i) == null ? null : IDLE.getAndSet(i, null);
    }
    message = message != null ? message : new Message();
    message.slot = home * SLOT_STEP;
    return message;
  }

  @Override
  public void close() {
    for (int i = 0; i < handles.size(); i++) {
      handles.get(i).release();
    }
    handles.clear();
    references.clear();
    writeBacks.clear();
    words = ownWords;
    next = 0;
    used = 0;
    results = null;
    int home = slot;
    if (home >= 0) {
      IDLE.lazySet(home, this);
    }
  }

  /** Runs the command, and throws if it failed. The reply can then be read. */
  Message send(Command command) {
    Object[] named = references.isEmpty() ? null : references.toArray();
    results = Native.call(command.address(), words, next, named, payload.address(), used, PAYLOAD_BYTES);
    Reference.reachabilityFence(this);
    if (results != null) {
      words = (long[]) results[0];
    }
    next = 1;
    if (words[0] != 0) {
      throw SpindleException.of((int) words[0], text());
    }
    for (int i = 0; i < writeBacks.size(); i++) {
      writeBacks.get(i).run();
    }
    return this;
  }

  private void reserve(int count) {
    if (count > words.length - next) {
      words = Arrays.copyOf(words, Math.max(Math.addExact(next, count), next + next / 2));
    }
  }

  Message put(long word) {
    reserve(1);
    words[next++] = word;
    return this;
  }

  Message putFlag(boolean flag) {
    return put(flag ? 1 : 0);
  }

  Message putReal(double value) {
    return put(Double.doubleToRawLongBits(value));
  }

  Message putIntegers(long[] values) {
    reserve(values.length + 1);
    words[next++] = values.length;
    for (long value : values) {
      words[next++] = value;
    }
    return this;
  }

  Message putText(String text) {
    return putBytes(text.getBytes(StandardCharsets.UTF_8));
  }

  /** A URI spells out the bytes of a name, whatever the locale makes of them. */
  Message putPath(Path path) {
    if (path.getFileSystem() != FileSystems.getDefault()) {
      throw new SpindleException.BadFile(path.toUri() + " is not on the default file system");
    }
    String escaped = path.toUri().getRawPath();
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    for (int i = 0; i < escaped.length(); i += escaped.charAt(i) == '%' ? 3 : 1) {
      bytes.write(escaped.charAt(i) == '%' ? Integer.parseInt(escaped, i + 1, i + 3, 16) : escaped.charAt(i));
    }
    return putBytes(bytes.toByteArray());
  }

  private Message putBytes(byte[] bytes) {
    int count = put(bytes.length).wordsFor(bytes.length);
    reserve(count);
    ByteBuffer padded = ByteBuffer.wrap(Arrays.copyOf(bytes, count * Long.BYTES));
    padded.order(ByteOrder.nativeOrder()).asLongBuffer().get(words, next, count);
    next += count;
    return this;
  }

  private int wordsFor(int bytes) {
    return (int) ((bytes + 7L) / Long.BYTES);
  }

  /** The object stays alive until this message is closed. */
  Message putHandle(Handle handle) {
    long address = handle.acquire();
    handles.add(handle);
    return put(address);
  }

  /** Any of them may be null. */
  Message putInputs(NDArray... arrays) {
    put(arrays.length);
    for (NDArray array : arrays) {
      if (array == null) {
        put(0);
      } else {
        putInput(array);
      }
    }
    return this;
  }

  /** The arrays, and then their names. */
  Message putNamed(Map<String, NDArray> named) {
    List<Map.Entry<String, NDArray>> entries = List.copyOf(Map.copyOf(named).entrySet());
    putInputs(entries.stream().map(Map.Entry::getValue).toArray(NDArray[]::new));
    entries.forEach(entry -> putText(entry.getKey()));
    return this;
  }

  /** A key and a value for each value. */
  Message putSettings(Map<String, List<String>> settings) {
    put(settings.values().stream().mapToInt(List::size).sum());
    settings.forEach((key, values) -> values.forEach(value -> putText(key).putText(value)));
    return this;
  }

  Message putTexts(String... texts) {
    put(texts.length);
    Arrays.stream(texts).forEach(this::putText);
    return this;
  }

  Message putInput(NDArray array) {
    Object elements = array.elements();
    Layout layout = array.layout();
    put(array.dataType().number());
    if (array.dataType().bytes() == 0) {
      return putObjects(array);
    }
    if (layout.isThin() && !(elements instanceof Memory)) {
      NDArray dense = array.dup();
      return putElements(dense.dataType(), dense.elements(), dense.layout(), false);
    }
    return putElements(array.dataType(), elements, layout, false);
  }

  private Message putObjects(NDArray array) {
    if (array.dataType() == DataType.SEQUENCE) {
      put(array.itemType().number()).putInputs(array.items().toArray(new NDArray[0]));
    } else if (array.dataType() == DataType.STRING) {
      putIntegers(array.layout().shape);
      for (String text : array.toStringArray()) {
        putText(text);
      }
    }
    return this;
  }

  /** Arrays for the engine to fill. Any of them may be null. */
  Message putOutputs(NDArray... arrays) {
    put(arrays.length);
    for (NDArray array : arrays) {
      if (array == null) {
        put(0);
        continue;
      }
      Object elements = array.writableElements();
      if (array.dataType().bytes() == 0) {
        throw new SpindleException.BadType("a value of type " + array.dataType() + " cannot be preallocated");
      }
      put(array.dataType().number());
      if (elements instanceof Memory || array.layout().span == array.length()) {
        putElements(array.dataType(), elements, array.layout(), true);
      } else {
        // What lies between a view's elements is not ours to write back.
        NDArray dense = array.dup();
        putElements(dense.dataType(), dense.elements(), dense.layout(), true);
        writeBacks.add(() -> Layout.copy(dense.elements(), dense.layout(), elements, array.layout()));
      }
    }
    return this;
  }

  private Message putElements(DataType type, Object elements, Layout layout, boolean written) {
    putIntegers(layout.shape).putIntegers(layout.strides);
    int size = type.bytes();
    long bytes = (long) layout.span * size;
    if (elements instanceof Memory memory) {
      references.add(memory);
      return put(DIRECT).put(memory.address() + (long) layout.offset * size);
    }
    if (bytes > PAYLOAD_BYTES - used) {
      references.add(elements);
      return put(ON_HEAP).put(references.size() - 1).put(layout.start);
    }
    int position = used >> Integer.numberOfTrailingZeros(size);
    used += ((int) bytes + CACHE_LINE - 1) & -CACHE_LINE;
    payload.write(position, elements, layout.start, layout.span);
    if (written) {
      writeBacks.add(() -> payload.read(position, elements, layout.start, layout.span));
    }
    return put(IN_PAYLOAD).put((long) (position + layout.offset - layout.start) * size);
  }

  long integer() {
    return words[next++];
  }

  boolean flag() {
    return integer() != 0;
  }

  double real() {
    return Double.longBitsToDouble(integer());
  }

  long[] integers() {
    long[] values = new long[(int) integer()];
    for (int i = 0; i < values.length; i++) {
      values[i] = integer();
    }
    return values;
  }

  String text() {
    int length = (int) integer();
    int count = wordsFor(length);
    ByteBuffer bytes = ByteBuffer.allocate(count * Long.BYTES).order(ByteOrder.nativeOrder());
    bytes.asLongBuffer().put(words, next, count);
    next += count;
    return new String(bytes.array(), 0, length, StandardCharsets.UTF_8);
  }

  <T> List<T> list(Function<Message, T> readEntry) {
    List<T> entries = new ArrayList<>();
    for (long left = integer(); left > 0; left--) {
      entries.add(readEntry.apply(this));
    }
    return List.copyOf(entries);
  }

  NDArray array() {
    DataType type = DataType.ofNumber(integer());
    if (type.bytes() == 0) {
      return objects(type);
    }
    Layout layout = new Layout(integers(), integers(), 0);
    if (integer() == ON_HEAP) {
      return new NDArray(type, results[(int) integer()], layout);
    }
    Object elements = type.newArray(layout.span);
    payload.read((int) integer() >> Integer.numberOfTrailingZeros(type.bytes()), elements, 0, layout.span);
    return new NDArray(type, elements, layout);
  }

  private NDArray objects(DataType type) {
    if (type == DataType.NONE) {
      return NDArray.none();
    }
    if (type == DataType.SEQUENCE) {
      return NDArray.sequence(DataType.ofNumber(integer()), list(Message::array));
    }
    Layout layout = Layout.dense('c', integers());
    String[] strings = new String[layout.span];
    Arrays.setAll(strings, i -> text());
    return new NDArray(type, strings, layout);
  }
}
