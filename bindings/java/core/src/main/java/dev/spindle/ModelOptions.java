package dev.spindle;

import java.io.Serializable;
import java.util.List;
import java.util.TreeMap;

/** How a model is loaded and run. It is immutable, and each method gives a changed copy. */
public final class ModelOptions implements Serializable {
  /** All threads, the best kernels, and the graph's own outputs. */
  public static final ModelOptions DEFAULT = new ModelOptions(new TreeMap<>(), false);

  private static final long serialVersionUID = 1L;

  /** The engine's options by key. */
  private final TreeMap<String, List<String>> settings;
  /** See {@link #mapFile}. */
  private final boolean mapFile;

  private ModelOptions(TreeMap<String, List<String>> settings, boolean mapFile) {
    this.settings = settings;
    this.mapFile = mapFile;
  }

  /** Sets any option of the C API by its key, with several values if it is a list. Loading checks both. */
  public ModelOptions set(String key, String... values) {
    TreeMap<String, List<String>> changed = new TreeMap<>(settings);
    changed.put(key, List.of(values));
    return new ModelOptions(changed, mapFile);
  }

  /** The most threads that one run uses, the caller included; 0 means {@link Spindle#threads()}. */
  public ModelOptions threads(int count) {
    return set("threads", Integer.toString(count));
  }

  /** Where the model runs: "cpu" or "vulkan". */
  public ModelOptions device(String name) {
    return set("device", name);
  }

  /** How f32 values may be stored and multiplied inside the model: "f32", "bf16" or "f16". */
  public ModelOptions precision(String name) {
    return set("precision", name);
  }

  /** Any values of the graph to give as outputs, by name. */
  public ModelOptions outputs(String... names) {
    return set("output", names);
  }

  /** A helper to ask before the others, or "reference" for the plain kernels alone. */
  public ModelOptions helper(String name) {
    return set("helper", name);
  }

  /** Helpers never to ask. */
  public ModelOptions disableHelpers(String... names) {
    return set("disabled_helper", names);
  }

  /** With false, nodes run as they were written. */
  public ModelOptions optimize(boolean optimize) {
    return set("optimize", Boolean.toString(optimize));
  }

  /**
   * With true, a model's files are mapped instead of read, which loads sooner and takes about half the memory. A
   * program on this machine that overwrites one waits while it is copied; a writer on another machine can end the JVM.
   */
  public ModelOptions mapFile(boolean map) {
    return new ModelOptions(settings, map);
  }

  boolean mapsFile() {
    return mapFile;
  }

  /** For reading the file. A bad value is left for compiling to report. */
  int threadCount() {
    List<String> values = settings.getOrDefault("threads", List.of());
    return values.size() == 1 && values.get(0).matches("[0-9]{1,2}") ? Integer.parseInt(values.get(0)) : 0;
  }

  Message writeTo(Message message) {
    return message.putSettings(settings);
  }

  @Override
  public boolean equals(Object other) {
    return other instanceof ModelOptions options && settings.equals(options.settings) && mapFile == options.mapFile;
  }

  @Override
  public int hashCode() {
    return settings.hashCode() + Boolean.hashCode(mapFile);
  }

  @Override
  public String toString() {
    return settings + (mapFile ? ", mapped" : "");
  }
}
