package dev.spindle.spark;

import dev.spindle.Model;
import dev.spindle.ModelDescription;
import dev.spindle.ModelOptions;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.apache.spark.TaskContext;
import org.apache.spark.util.TaskCompletionListener;

/** On an executor: keeps the latest models open from one task to the next. */
final class ExecutorModels {
  private static final int MOST_KEPT = 4;
  private static final Map<ModelDescription, Model> KEPT = new LinkedHashMap<>(16, 0.75f, true);
  private static int loads;

  private ExecutorModels() {}

  /** A handle that lasts as long as the running task, and uses as many threads as that has CPUs. */
  static synchronized Model forTask(Shipment shipment, ModelOptions options) {
    TaskContext task = TaskContext.get();
    ModelDescription description =
        new ModelDescription(shipment.receive().toString(), options.threads(task.cpus()).mapFile(true));
    if (KEPT.get(description) == null) {
      KEPT.put(description, description.open());
      loads++;
    }
    if (KEPT.size() > MOST_KEPT) {
      KEPT.remove(KEPT.keySet().iterator().next()).close();
    }
    Model model = description.open();
    TaskCompletionListener closer = finished -> model.close();
    task.addTaskCompletionListener(closer);
    return model;
  }

  static synchronized int loads() {
    return loads;
  }

  static synchronized List<ModelDescription> kept() {
    return List.copyOf(KEPT.keySet());
  }
}
