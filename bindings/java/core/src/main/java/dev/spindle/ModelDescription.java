package dev.spindle;

import java.io.File;
import java.io.Serializable;
import java.nio.file.Path;
import java.util.Map;
import java.util.Objects;
import java.util.WeakHashMap;

/**
 * Names a model without holding it, so that it can be sent to other JVMs. All that open equal descriptions in one class
 * loader share one native model.
 *
 * @param path the model's file, on the machine that opens it
 * @param options how to load it
 */
public record ModelDescription(String path, ModelOptions options) implements Serializable {
  /** A file that was replaced is another model. */
  private record Key(ModelDescription description, long size, long modified) {}

  private static final Map<Model, Key> OPEN = new WeakHashMap<>();

  /** Neither may be null. */
  public ModelDescription {
    Objects.requireNonNull(path, "path");
    Objects.requireNonNull(options, "options");
  }

  /** Loads the model unless it is open already. Each caller closes its own handle, and the last one frees the model. */
  public Model open() {
    File file = new File(path);
    Key key = new Key(this, file.length(), file.lastModified());
    synchronized (OPEN) {
      OPEN.keySet().removeIf(Model::isClosed);
      Model model = shareOpen(key);
      model = model != null ? model : Model.load(Path.of(path), options);
      OPEN.put(model, key);
      return model;
    }
  }

  private static Model shareOpen(Key key) {
    for (Map.Entry<Model, Key> entry : OPEN.entrySet()) {
      try {
        if (entry.getValue().equals(key)) {
          return entry.getKey().share();
        }
      } catch (IllegalStateException closedMeanwhile) {
        continue;
      }
    }
    return null;
  }
}
