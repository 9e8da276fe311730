import dev.spindle.Args;
import dev.spindle.DataType;
import dev.spindle.Graph;
import dev.spindle.Loss;
import dev.spindle.Model;
import dev.spindle.NDArray;
import dev.spindle.Op;
import dev.spindle.Trainer;
import dev.spindle.TrainerOptions;
import dev.spindle.Variable;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Locale;
import java.util.Map;
import java.util.Random;

/** Builds a small CNN, trains it on handwritten digits, tests it on those that were held out, and saves it. */
public final class TrainDigits {
  private static final int HELD_OUT = 360;
  private static final int EPOCHS = 30;
  private static final Random RANDOM = new Random(0);

  private TrainDigits() {}

  /** Random weights whose last axis runs over the outputs, scaled to keep the signal's size. */
  private static Variable weights(Graph graph, String name, long... shape) {
    double[] values = new double[(int) Arrays.stream(shape).reduce(1, Math::multiplyExact)];
    Arrays.setAll(values, i -> RANDOM.nextGaussian() * Math.sqrt((double) shape[shape.length - 1] / values.length));
    return graph.variable(name, NDArray.of(values, shape).cast(DataType.FLOAT32));
  }

  /** A 3 x 3 convolution, batch norm and ReLU. */
  private static Variable block(Graph graph, String name, Variable x, long in, long out) {
    Args window = Args.NONE.ints(3, 3, 1, 1, 1, 1, 1, 1);
    Variable sums = graph.node(Op.named("conv2d"), window, 1, x, weights(graph, name + ".w", 3, 3, in, out)).get(0);
    NDArray zeros = NDArray.zeros(DataType.FLOAT32, out);
    return graph.node(Op.named("batchnorm"), Args.NONE.ints(1, 1, 1).floats(1e-5), 1, sums,
        graph.variable(name + ".mean", zeros), graph.variable(name + ".variance", zeros.add(1)),
        graph.variable(name + ".gain", zeros.add(1)), graph.variable(name + ".bias", zeros)).get(0).relu();
  }

  private static Trainer newTrainer() {
    try (Graph graph = new Graph()) {
      Variable x = graph.input("image", DataType.FLOAT32, -1, 1, 8, 8);
      x = block(graph, "second", block(graph, "first", x, 1, 32), 32, 32);
      x = block(graph, "third", graph.maxpool2d(x, 2, 2, 2, 2, 0, 0, 1, 1, 0), 32, 64);
      Variable scores = graph.dropoutLayer(x.reshape(-1, 1024), 0.5).matmul(weights(graph, "dense", 1024, 10));
      graph.output("probabilities", scores.softmax(-1));
      graph.loss("loss", Loss.CROSS_ENTROPY, scores, graph.input("label", DataType.INT64, -1));
      return new Trainer(graph, TrainerOptions.adamW(3e-3, 0.01));
    }
  }

  /** Takes the folder with images.npy and labels.npy, and the .sdfb file to write. */
  public static void main(String[] args) {
    NDArray images = NDArray.load(Path.of(args[0], "images.npy")).cast(DataType.FLOAT32).div(16);
    NDArray labels = NDArray.load(Path.of(args[0], "labels.npy")).cast(DataType.INT64);
    long rows = labels.length() - HELD_OUT;
    try (Trainer trainer = newTrainer()) {
      Map<String, NDArray> data = Map.of("image", images.slice(0, 0, rows), "label", labels.slice(0, 0, rows));
      trainer.fit(data, EPOCHS, 32, true, progress -> {
        if (progress.endsEpoch()) {
          System.out.printf(Locale.ROOT, "Epoch %2d: loss %.4f%n", progress.epoch() + 1, progress.meanLoss());
          trainer.setLearningRate(0.9 * trainer.learningRate());
        }
        return true;
      });
      trainer.save(Path.of(args[1]));
    }
    try (Model model = Model.load(Path.of(args[1]))) {
      NDArray guesses = model.run(images.slice(0, rows, rows + HELD_OUT)).get(0).argMax(1);
      double share = guesses.eq(labels.slice(0, rows, rows + HELD_OUT)).cast(DataType.FLOAT32).mean().getDouble();
      System.out.printf(Locale.ROOT, "%.1f%% of the held-out digits are right%n", 100 * share);
    }
  }
}
