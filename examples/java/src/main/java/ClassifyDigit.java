import dev.spindle.Model;
import dev.spindle.NDArray;
import java.nio.file.Path;
import java.util.Map;

/** Classifies a handwritten digit. */
public final class ClassifyDigit {
  private ClassifyDigit() {}

  /** Takes a model and an image's .npy file. */
  public static void main(String[] args) {
    try (Model model = Model.load(Path.of(args[0]))) {
      NDArray probabilities = model.run(Map.of("image", NDArray.load(Path.of(args[1])))).get("probabilities");
      long digit = probabilities.argMax().getLong();
      System.out.println("It is a " + digit + ", with probability " + probabilities.getFloat(0, digit));
    }
  }
}
