package dev.spindle;

/** What {@link Graph#loss} can add. Each is a mean over the batch, and the classes lie along the last axis. */
public enum Loss {
  /** Scores before a softmax, and each row's class. Rows with a negative class are left out. */
  CROSS_ENTROPY,
  /** Scores before a softmax, and each class's probability. */
  SOFT_CROSS_ENTROPY,
  /** Scores before a sigmoid, and targets from 0 to 1. */
  BINARY_CROSS_ENTROPY,
  /** The mean of the squared differences. */
  MEAN_SQUARED_ERROR,
  /** The mean of the absolute differences. */
  MEAN_ABSOLUTE_ERROR
}
