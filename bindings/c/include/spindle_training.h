/* Gradients and training in Spindle's C API. The rules of spindle.h hold, and docs/training.md explains the rest. */
#ifndef SPINDLE_TRAINING_H
#define SPINDLE_TRAINING_H

#include "spindle.h"

#ifdef __cplusplus
extern "C" {
#endif

/* NOLINTBEGIN(modernize-use-using) */

typedef struct spindle_trainer spindle_trainer;
typedef struct spindle_trainer_options spindle_trainer_options;

/* Each is a mean over the batch. The first three take scores before a softmax or a sigmoid. */
typedef int32_t spindle_loss;
enum {
  /* The target holds each row's class. Rows with a negative one are left out. */
  SPINDLE_CROSS_ENTROPY = 0,
  /* The target holds each class's probability. */
  SPINDLE_SOFT_CROSS_ENTROPY = 1,
  SPINDLE_BINARY_CROSS_ENTROPY = 2,
  SPINDLE_MEAN_SQUARED_ERROR = 3,
  SPINDLE_MEAN_ABSOLUTE_ERROR = 4
};

typedef struct spindle_fit_progress {
  /* Counted from 0, over the trainer's whole life. */
  int64_t epoch;
  /* The batches of this epoch that are done, and all of them. */
  int64_t batch;
  int64_t batches;
  /* Of the last batch, and the mean over this epoch's rows so far. */
  double loss;
  double mean_loss;
} spindle_fit_progress;

typedef struct spindle_fit_options {
  /* An epoch that an earlier fit left unfinished is continued, and counts as one. */
  int64_t epochs;
  int64_t batch_size;
  bool shuffle;
  /* NULL, or called after each batch. It may read the trainer and set its learning rate. False stops the fit. */
  bool (*progress)(const spindle_fit_progress* progress, void* context);
  void* context;
} spindle_fit_options;

/* NOLINTEND(modernize-use-using) */

/* Graphs */

/* Copies an array of floats, which a trainer may change. */
spindle_status spindle_graph_add_variable(spindle_graph* graph, const spindle_array* array, const char* name,
                                          spindle_value* out);
/* Lets a trainer change a constant. */
spindle_status spindle_graph_mark_variable(spindle_graph* graph, spindle_value constant);
/* Gives their names, as a vector of strings. */
spindle_status spindle_graph_variables(const spindle_graph* graph, spindle_array** out);
/* A scalar. A NULL name means "loss", which is what a trainer looks for. */
spindle_status spindle_graph_add_loss(spindle_graph* graph, spindle_loss kind, spindle_value prediction,
                                      spindle_value target, const char* name, spindle_value* out);
/* The gradient of the sum of `loss` with respect to each source. */
spindle_status spindle_graph_add_gradients(spindle_graph* graph, spindle_value loss, const spindle_value* sources,
                                           size_t count, spindle_value* gradients);
/* Compares the gradients of all float inputs and variables with central differences in f64. Gives the worst
 * |gradient - difference| / max(1, |gradient|, |difference|), which is below 1e-6 where they are right. */
spindle_status spindle_graph_check_gradients(const spindle_graph* graph, const spindle_named_array* inputs,
                                             size_t count, double* error);

/* Trainers. NULL options stand for the defaults. */

spindle_status spindle_trainer_options_create(spindle_trainer_options** out);
/* Keys: loss, optimizer (sgd, nesterov, adam, adamw), learning_rate, momentum, beta2, epsilon, weight_decay,
 * max_gradient_norm, trainable and frozen (repeatable), seed, dropout, batch_statistics, threads, isa. */
spindle_status spindle_trainer_options_set(spindle_trainer_options* options, const char* key, const char* value);
void spindle_trainer_options_release(spindle_trainer_options* options);

spindle_status spindle_trainer_create(const spindle_graph* graph, const spindle_trainer_options* options,
                                      spindle_trainer** out);
/* Continues from a checkpoint's file. Of the options, only threads and isa count; the others are in the file. */
spindle_status spindle_trainer_resume(const char* path, const spindle_trainer_options* options, spindle_trainer** out);
spindle_status spindle_trainer_save_checkpoint(const spindle_trainer* trainer, const char* path);
void spindle_trainer_release(spindle_trainer* trainer);

/* One update, and the loss before it. A failure changes nothing. */
spindle_status spindle_trainer_step(spindle_trainer* trainer, const spindle_named_array* batch, size_t count,
                                    double* loss);
/* Steps through arrays that have one row per example, and gives the last epoch's mean loss. */
spindle_status spindle_trainer_fit(spindle_trainer* trainer, const spindle_named_array* data, size_t count,
                                   const spindle_fit_options* options, double* loss);
spindle_status spindle_trainer_set_learning_rate(spindle_trainer* trainer, double rate);
int64_t spindle_trainer_steps(const spindle_trainer* trainer);
int64_t spindle_trainer_epochs(const spindle_trainer* trainer);

/* Copies of a variable as it is now, and of its gradient in the last step. */
spindle_status spindle_trainer_variable(const spindle_trainer* trainer, const char* name, spindle_array** out);
spindle_status spindle_trainer_gradient(const spindle_trainer* trainer, const char* name, spindle_array** out);
/* The graph for inference, with only what these outputs need. None means its own, apart from the loss. */
spindle_status spindle_trainer_graph(const spindle_trainer* trainer, const char* const* outputs, size_t count,
                                     spindle_graph** out);

#ifdef __cplusplus
}
#endif

#endif
