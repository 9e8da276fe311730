package dev.spindle.vulkan;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.spindle.DataType;
import dev.spindle.DeviceArray;
import dev.spindle.Graph;
import dev.spindle.Model;
import dev.spindle.ModelOptions;
import dev.spindle.NDArray;
import dev.spindle.SpindleException;
import dev.spindle.Vulkan;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class VulkanTest {
  private static Model doubler() {
    try (Graph graph = Graph.loadNcnn("7767517 2 2 Input x 0 1 x BinaryOp twice 1 1 x y 0=2 1=1 2=2.0", new byte[0])) {
      return graph.compile(ModelOptions.DEFAULT.device("vulkan"));
    }
  }

  @Test
  void arraysStayOnTheDeviceBetweenRuns() {
    assertTrue(Vulkan.isAvailable(), Vulkan.describe());
    try (Model model = doubler();
        DeviceArray x = DeviceArray.upload(NDArray.of(new float[] {1, 2, 3, 4, 5, 6}, 2, 3).permute(1, 0));
        DeviceArray twice = model.runOnDevice(Map.of("x", x)).get("y")) {
      DeviceArray result = model.runOnDevice(Map.of("x", twice)).get("y");
      assertEquals(DataType.FLOAT32, result.dataType());
      assertArrayEquals(new long[] {3, 2}, result.shape());
      assertArrayEquals(new float[] {4, 16, 8, 20, 12, 24}, result.download().toFloatArray());
      result.close();
      assertThrows(IllegalStateException.class, result::download);
      assertThrows(SpindleException.BadArgument.class, () -> model.runOnDevice(Map.of("z", x)));
    }
  }

  @Test
  void theManualsListingRuns(@TempDir Path folder) throws IOException {
    Path path = Files.writeString(folder.resolve("m.param"), "7767517 2 2 Input x 0 1 x ReLU r 1 1 x y");
    Files.createFile(folder.resolve("m.bin"));
    NDArray image = NDArray.of(new float[] {1, -2});
    try (Model model = Model.load(path, ModelOptions.DEFAULT.device("vulkan"));
        DeviceArray x = DeviceArray.upload(image);
        DeviceArray y = model.runOnDevice(Map.of("x", x)).get("y")) {
      float[] scores = y.download().toFloatArray();
      assertArrayEquals(new float[] {1, 0}, scores);
    }
  }

  @Test
  void thePipelineCacheTravelsByPathAndInMemory(@TempDir Path folder) {
    try (Model model = doubler()) {
      assertArrayEquals(new float[] {6}, model.run(NDArray.of(new float[] {3})).get(0).toFloatArray());
    }
    long compiled = Vulkan.pipelinesCompiled();
    try (Model model = doubler()) {
      model.run(NDArray.of(new float[] {3}));
    }
    assertEquals(compiled, Vulkan.pipelinesCompiled());
    byte[] bytes = Vulkan.exportPipelineCache();
    assertTrue(Vulkan.importPipelineCache(bytes));
    bytes[bytes.length - 1] ^= 1;
    assertFalse(Vulkan.importPipelineCache(bytes));
    assertFalse(Vulkan.loadPipelineCache(folder.resolve("pipelines")));
    Vulkan.savePipelineCache(folder.resolve("pipelines"));
    assertTrue(Vulkan.loadPipelineCache(folder.resolve("pipelines")));
  }
}
