package dev.spindle;

import java.util.List;

/**
 * Where a model's time goes.
 *
 * @param steps the kernel calls, in running order
 * @param medianSeconds of a whole run
 * @param table plain text, with a row per step and per kernel
 * @param chromeTrace JSON for Perfetto
 * @param html a page with a roofline plot and a timeline
 */
public record Profile(List<Step> steps, double medianSeconds, String table, String chromeTrace, String html) {
  /**
   * One kernel call.
   *
   * @param node the name of its node
   * @param op the name of its op
   * @param kernel such as "cpu/gemm"
   * @param medianSeconds over all timed runs
   * @param floorSeconds the time that it would take at this machine's limits
   */
  public record Step(String node, String op, String kernel, double medianSeconds, double floorSeconds) {}

  static Profile read(Message message) {
    List<Step> steps = message.list(in -> new Step(in.text(), in.text(), in.text(), in.real(), in.real()));
    return new Profile(steps, message.real(), message.text(), message.text(), message.text());
  }

  /** The table. */
  @Override
  public String toString() {
    return table;
  }
}
