/* Builds a small CNN through the C API, trains it on handwritten digits, tests it on those that were held out, and
 * saves it: train_digits_c DATA_FOLDER MODEL.sdfb */
#include <math.h>
#include <spindle_training.h>
#include <stdio.h>
#include <stdlib.h>

enum { kHeldOut = 360, kEpochs = 30 };
static const double kLearningRate = 3e-3;

static void check(spindle_status status) {
  if (status == SPINDLE_OK) return;
  fprintf(stderr, "%s\n", spindle_last_error());
  exit(1);
}

/* An op's integer arguments, and its one float if that is positive. */
static spindle_args* arguments(const int64_t* ints, size_t count, double real) {
  spindle_args* args = NULL;
  check(spindle_args_create(&args));
  check(spindle_args_add_ints(args, ints, count));
  check(spindle_args_add_floats(args, &real, real > 0 ? 1 : 0));
  return args;
}

/* Releases the arguments. */
static spindle_value add(spindle_graph* graph, const char* op, const spindle_value* inputs, size_t count,
                         spindle_args* args) {
  spindle_value result = SPINDLE_NO_VALUE;
  check(spindle_graph_add_node(graph, op, inputs, count, args, NULL, &result, 1));
  spindle_args_release(args);
  return result;
}

/* Its elements are uniform within `spread` of `middle`. */
static spindle_value add_variable(spindle_graph* graph, const int64_t* shape, int rank, double middle, double spread) {
  spindle_array* array = NULL;
  check(spindle_array_create(SPINDLE_F32, shape, rank, 'c', &array));
  float* values = spindle_array_data(array);
  for (int64_t i = 0; i < spindle_array_length(array); ++i)
    values[i] = (float)(middle + spread * (2.0 * rand() / RAND_MAX - 1));
  spindle_value variable = SPINDLE_NO_VALUE;
  check(spindle_graph_add_variable(graph, array, NULL, &variable));
  spindle_array_release(array);
  return variable;
}

/* A 3 x 3 convolution, batch norm and ReLU. */
static spindle_value add_block(spindle_graph* graph, spindle_value x, int64_t in, int64_t out) {
  const spindle_value weights = add_variable(graph, (int64_t[]){3, 3, in, out}, 4, 0, 1 / sqrt(3.0 * (double)in));
  spindle_value norm[5] = {
      add(graph, "conv2d", (spindle_value[]){x, weights}, 2, arguments((int64_t[]){3, 3, 1, 1, 1, 1, 1, 1}, 8, 0))};
  /* The running mean and variance, the gain and the bias. */
  for (int i = 1; i < 5; ++i) norm[i] = add_variable(graph, &out, 1, i == 2 || i == 3 ? 1 : 0, 0);
  x = add(graph, "batchnorm", norm, 5, arguments((int64_t[]){1, 1, 1}, 3, 1e-5));
  return add(graph, "relu", &x, 1, NULL);
}

static spindle_graph* build_network(void) {
  const spindle_value_info image = {
      .name = "image", .dtype = SPINDLE_F32, .rank = 4, .shape = (int64_t[]){-1, 1, 8, 8}};
  const spindle_value_info label = {.name = "label", .dtype = SPINDLE_U8, .rank = -1};
  spindle_graph* graph = NULL;
  spindle_value x = SPINDLE_NO_VALUE;
  spindle_value other = SPINDLE_NO_VALUE;
  check(spindle_graph_create(&graph));
  check(spindle_graph_add_input(graph, &image, NULL, &x));
  x = add_block(graph, add_block(graph, x, 1, 32), 32, 32);
  x = add(graph, "maxpool2d", &x, 1, arguments((int64_t[]){2, 2, 2, 2, 0, 0, 1, 1}, 8, 0));
  x = add_block(graph, x, 32, 64);
  x = add(graph, "flatten_2d", &x, 1, NULL);
  x = add(graph, "dropout_layer", &x, 1, arguments(NULL, 0, 0.5));
  x = add(graph, "matmul", (spindle_value[]){x, add_variable(graph, (int64_t[]){1024, 10}, 2, 0, 0.05)}, 2, NULL);
  check(spindle_graph_add_node(graph, "softmax", &x, 1, NULL, (const char*[]){"probabilities"}, &other, 1));
  check(spindle_graph_add_output(graph, other));
  check(spindle_graph_add_input(graph, &label, NULL, &other));
  check(spindle_graph_add_loss(graph, SPINDLE_CROSS_ENTROPY, x, other, NULL, &other));
  return graph;
}

static spindle_array* load(const char* folder, const char* name) {
  char path[4096];
  snprintf(path, sizeof path, "%s/%s", folder, name);
  spindle_array* array = NULL;
  check(spindle_array_load(path, &array));
  return array;
}

static spindle_array* load_images(const char* folder) {
  spindle_array* ink = load(folder, "images.npy");
  spindle_array* images = NULL;
  check(spindle_array_create(SPINDLE_F32, spindle_array_shape(ink), spindle_array_rank(ink), 'c', &images));
  check(spindle_array_assign(images, ink));
  spindle_array_release(ink);
  float* values = spindle_array_data(images);
  for (int64_t i = 0; i < spindle_array_length(images); ++i) values[i] /= 16;
  return images;
}

static spindle_array* rows_of(const spindle_array* array, int64_t begin, int64_t end) {
  spindle_array* rows = NULL;
  check(spindle_array_slice(array, 0, begin, end, 1, &rows));
  return rows;
}

static bool report(const spindle_fit_progress* progress, void* trainer) {
  if (progress->batch < progress->batches) return true;
  printf("Epoch %2d: loss %.4f\n", (int)progress->epoch + 1, progress->mean_loss);
  check(spindle_trainer_set_learning_rate(trainer, kLearningRate * pow(0.9, (double)progress->epoch + 1)));
  return true;
}

static void train(spindle_array* images, spindle_array* labels, const char* path) {
  spindle_graph* graph = build_network();
  spindle_trainer* trainer = NULL;
  check(spindle_trainer_create(graph, NULL, &trainer));
  spindle_graph_release(graph);
  check(spindle_trainer_set_learning_rate(trainer, kLearningRate));
  const spindle_named_array data[] = {{"image", images}, {"label", labels}};
  const spindle_fit_options options = {
      .epochs = kEpochs, .batch_size = 32, .shuffle = true, .progress = report, .context = trainer};
  double loss = 0;
  check(spindle_trainer_fit(trainer, data, 2, &options, &loss));
  check(spindle_trainer_graph(trainer, NULL, 0, &graph));
  check(spindle_graph_save(graph, path));
  spindle_graph_release(graph);
  spindle_trainer_release(trainer);
}

static void test(const spindle_array* images, const uint8_t* labels, const char* path) {
  spindle_model* model = NULL;
  spindle_array* probabilities = NULL;
  check(spindle_model_load(path, NULL, &model));
  check(spindle_model_run(model, &images, 1, &probabilities, 1, NULL));
  const float* row = spindle_array_data(probabilities);
  int right = 0;
  for (int i = 0; i < kHeldOut; ++i, row += 10) {
    int best = 0;
    for (int digit = 1; digit < 10; ++digit) best = row[digit] > row[best] ? digit : best;
    right += best == labels[i];
  }
  printf("%.1f%% of the held-out digits are right\n", 100.0 * right / kHeldOut);
  spindle_array_release(probabilities);
  spindle_model_release(model);
}

int main(int argc, char** argv) {
  if (argc != 3) {
    fprintf(stderr, "usage: %s DATA_FOLDER MODEL.sdfb\n", argv[0]);
    return 2;
  }
  spindle_array* images = load_images(argv[1]);
  spindle_array* labels = load(argv[1], "labels.npy");
  const int64_t rows = spindle_array_length(labels) - kHeldOut;
  spindle_array* parts[] = {rows_of(images, 0, rows), rows_of(labels, 0, rows), rows_of(images, rows, rows + kHeldOut)};
  train(parts[0], parts[1], argv[2]);
  test(parts[2], (const uint8_t*)spindle_array_data(labels) + rows, argv[2]);
  for (int i = 0; i < 3; ++i) spindle_array_release(parts[i]);
  spindle_array_release(labels);
  spindle_array_release(images);
  return 0;
}
