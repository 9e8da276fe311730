package dev.spindle;

import java.io.IOException;
import java.io.InputStream;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.InvalidPathException;
import java.nio.file.Path;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;

/**
 * Loads the native library, once per class loader. Each loader unpacks a copy into a private folder, loads it with its
 * helpers, and deletes the folder at once.
 */
final class Library {
  private static final String TEMPORARY_FOLDER = "spindle.tmpdir";
  private static final String INSTALLED_FOLDER = "spindle.library.path";
  private static final String ENGINE = "jni";
  private static final String VULKAN = "vulkan";
  private static final String NEEDS = "Spindle needs Linux with glibc 2.28 or newer";

  private static volatile Map<String, String> helpers;
  private static boolean linked;

  private Library() {}

  /** Gives what each helper says of itself. A failure may be tried again. */
  static Map<String, String> load() {
    Map<String, String> loaded = helpers;
    return loaded != null ? loaded : loadOnce();
  }

  private static synchronized Map<String, String> loadOnce() {
    if (helpers != null) {
      return helpers;
    }
    if (linked) {
      throw new UnsatisfiedLinkError("Spindle's native library failed to start earlier in this class loader");
    }
    checkPlatform(System.getProperty("os.name"), mappedFiles());
    String installed = System.getProperty(INSTALLED_FOLDER);
    if (installed == null || !linkInstalled(Path.of(installed))) {
      linkCopy(installed);
    }
    return helpers;
  }

  /** A library for glibc can crash a process that runs on musl, so it is not even tried there. */
  static void checkPlatform(String system, String mappedFiles) {
    if (!"Linux".equals(system)) {
      throw new UnsatisfiedLinkError(NEEDS + ", and this is " + system);
    }
    if (mappedFiles.contains("/ld-musl-")) {
      throw new UnsatisfiedLinkError(
          NEEDS + ", and this JVM runs on musl, as in Alpine. Use an image based on Debian, Ubuntu or UBI");
    }
  }

  private static String mappedFiles() {
    try {
      return Files.readString(Path.of("/proc/self/maps"), StandardCharsets.ISO_8859_1);
    } catch (IOException | InvalidPathException hidden) {
      return "";
    }
  }

  /** False if another class loader holds or held the file, which cannot be shared. */
  private static boolean linkInstalled(Path folder) {
    try {
      link(folder.toAbsolutePath());
    } catch (UnsatisfiedLinkError error) {
      if (String.valueOf(error.getMessage()).contains("another classloader")) {
        return false;
      }
      throw failure("cannot load it from " + folder + ", which -D" + INSTALLED_FOLDER + " names", error);
    }
    helpers = loadHelpers(helperNames());
    return true;
  }

  private static void linkCopy(String installed) {
    String parent = System.getProperty(TEMPORARY_FOLDER, System.getProperty("java.io.tmpdir"));
    String advice = ". The folder must be writable and not mounted noexec: choose another with -D" + TEMPORARY_FOLDER
        + "=FOLDER, or name the folder of an installed library with -D" + INSTALLED_FOLDER + "=FOLDER";
    Path folder = null;
    try {
      folder = Files.createTempDirectory(Path.of(parent).toAbsolutePath(), "spindle-");
      if (!unpack(ENGINE, installed, folder)) {
        throw new UnsatisfiedLinkError("this jar has no " + resource(ENGINE));
      }
      link(folder);
      List<String> names = helperNames();
      Map<String, String> unpacking = new LinkedHashMap<>();
      for (String name : names) {
        unpackHelper(name, installed, folder, unpacking);
      }
      // Every helper loads or gives up now, so that nothing looks into the folder once it is gone.
      openVulkan(installed, folder);
      Map<String, String> loaded = new LinkedHashMap<>(loadHelpers(names));
      unpacking.forEach((name, why) -> loaded.compute(name, (key, said) -> said.startsWith("missing") ? why : said));
      helpers = Collections.unmodifiableMap(loaded);
    } catch (IOException | UnsatisfiedLinkError error) {
      throw failure("cannot load it through " + parent + advice, error);
    } finally {
      delete(folder);
    }
  }

  /** Its driver starts only when a program asks for the device. */
  private static void openVulkan(String installed, Path folder) throws IOException {
    Map<String, String> reasons = new LinkedHashMap<>();
    unpackHelper(VULKAN, installed, folder, reasons);
    try (Message message = new Message()) {
      message.putText(reasons.getOrDefault(VULKAN, "")).send(Command.OPEN_VULKAN);
    }
  }

  private static void unpackHelper(String name, String installed, Path folder, Map<String, String> reasons)
      throws IOException {
    try {
      if (!unpack(name, installed, folder)) {
        reasons.put(name, "missing: no jar on the class path holds " + resource(name));
      }
    } catch (IOException error) {
      // Half a library would crash the loader.
      Files.deleteIfExists(folder.resolve(fileName(name)));
      reasons.put(name, "missing: cannot unpack it: " + error);
    }
  }

  private static boolean unpack(String name, String installed, Path folder) throws IOException {
    Path original = installed == null ? null : Path.of(installed, fileName(name));
    try (InputStream in = original != null && Files.exists(original)
        ? Files.newInputStream(original) : Library.class.getResourceAsStream("/" + resource(name))) {
      if (in != null) {
        Files.copy(in, folder.resolve(fileName(name)));
      }
      return in != null;
    }
  }

  private static void link(Path folder) {
    System.load(folder.resolve(fileName(ENGINE)).toString());
    linked = true;
    if (!Native.version().equals(Registry.VERSION) || !Stream.of(Command.values()).allMatch(Command::resolve)) {
      throw new UnsatisfiedLinkError("it is of version " + Native.version() + ", and not built for this jar");
    }
  }

  private static List<String> helperNames() {
    try (Message message = new Message()) {
      return message.send(Command.LIST_HELPERS).list(Message::text);
    }
  }

  private static Map<String, String> loadHelpers(List<String> names) {
    try (Message message = new Message()) {
      message.send(Command.LOAD_HELPERS);
      Map<String, String> described = new LinkedHashMap<>();
      names.forEach(name -> described.put(name, message.text()));
      return Collections.unmodifiableMap(described);
    }
  }

  private static String fileName(String name) {
    return "libspindle_" + name + ".so";
  }

  private static String resource(String name) {
    return "dev/spindle/native/linux-" + System.getProperty("os.arch") + "/" + fileName(name);
  }

  private static UnsatisfiedLinkError failure(String what, Throwable cause) {
    UnsatisfiedLinkError error =
        new UnsatisfiedLinkError("Spindle's native library: " + what + ". " + NEEDS + ". The cause: " + cause);
    error.initCause(cause);
    return error;
  }

  /** A loaded library outlives its file. */
  private static void delete(Path folder) {
    if (folder == null) {
      return;
    }
    for (String name : folder.toFile().list()) {
      folder.resolve(name).toFile().delete();
    }
    folder.toFile().delete();
  }
}
