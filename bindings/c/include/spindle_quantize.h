/* The quantizer in Spindle's C API. The rules of spindle.h hold, and docs/precision.md explains the rest. */
#ifndef SPINDLE_QUANTIZE_H
#define SPINDLE_QUANTIZE_H

#include "spindle.h"

#ifdef __cplusplus
extern "C" {
#endif

/* NOLINTBEGIN(modernize-use-using) */

typedef struct spindle_quantized spindle_quantized;

typedef struct spindle_sample {
  const spindle_named_array* inputs;
  size_t count;
} spindle_sample;

typedef struct spindle_quantize_options {
  /* The relative L2 error that each float output may have. */
  double max_error;
  /* 0 for the default. */
  int threads;
  /* NULL, or called after each step of a phase. False stops the work with SPINDLE_CANCELLED. */
  bool (*progress)(const char* phase, int64_t done, int64_t total, void* context);
  void* context;
} spindle_quantize_options;

typedef struct spindle_layer_info {
  const char* name;
  /* "int8", "bf16" or "f32". */
  const char* precision;
  /* The outputs' error with this layer alone at its fastest precision. */
  double sensitivity;
} spindle_layer_info;

/* NOLINTEND(modernize-use-using) */

/* Gives each layer of an f32 graph the fastest precision within the error. It calibrates on every other sample and
 * judges on the rest, so it needs two at least. NULL options stand for an error of 0.01. */
spindle_status spindle_quantize(const spindle_graph* graph, const spindle_sample* samples, size_t count,
                                const spindle_quantize_options* options, spindle_quantized** out);
/* The same with the .npy and .pb files in and below a folder. */
spindle_status spindle_quantize_with_folder(const spindle_graph* graph, const char* folder,
                                            const spindle_quantize_options* options, spindle_quantized** out);
void spindle_quantized_release(spindle_quantized* result);

/* A copy, to compile or to save. */
spindle_status spindle_quantized_graph(const spindle_quantized* result, spindle_graph** out);
/* On the samples that were not calibrated on. */
double spindle_quantized_error(const spindle_quantized* result);
/* Over f32, timed on one sample. */
double spindle_quantized_speed_up(const spindle_quantized* result);
size_t spindle_quantized_layer_count(const spindle_quantized* result);
/* Its text lasts as long as the result. */
spindle_status spindle_quantized_layer_at(const spindle_quantized* result, size_t index, spindle_layer_info* info);

#ifdef __cplusplus
}
#endif

#endif
