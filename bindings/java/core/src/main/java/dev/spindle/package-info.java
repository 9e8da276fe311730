/**
 * Spindle's tensor engine. {@link dev.spindle.Model} runs model files, {@link dev.spindle.NDArray} and {@link
 * dev.spindle.Ops} compute at once, and {@link dev.spindle.Graph} builds models.
 *
 * <pre>{@code
 * try (Model model = Model.load(Path.of("model.onnx"))) {
 *   Map<String, NDArray> out = model.run(Map.of("x", NDArray.of(floats, 1, 3, 224, 224)));
 *   float[] y = out.get("y").toFloatArray();
 * }
 * }</pre>
 */
package dev.spindle;
