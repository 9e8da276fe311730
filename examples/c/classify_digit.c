/* Classifies a handwritten digit through the C API: classify_digit_c MODEL IMAGE.npy */
#include <spindle.h>
#include <stdio.h>
#include <stdlib.h>

static void check(spindle_status status) {
  if (status == SPINDLE_OK) return;
  fprintf(stderr, "%s\n", spindle_last_error());
  exit(1);
}

int main(int argc, char** argv) {
  if (argc != 3) {
    fprintf(stderr, "usage: %s MODEL IMAGE.npy\n", argv[0]);
    return 2;
  }
  spindle_model* model = NULL;
  spindle_array* image = NULL;
  check(spindle_model_load(argv[1], NULL, &model));
  check(spindle_array_load(argv[2], &image));

  const spindle_array* inputs[] = {image};
  spindle_array* probabilities = NULL;
  check(spindle_model_run(model, inputs, 1, &probabilities, 1, NULL));

  const spindle_array* operands[] = {probabilities};
  spindle_array* best = NULL;
  check(spindle_op_run("argmax", operands, 1, NULL, NULL, &best, 1));

  const int64_t digit = *(const int64_t*)spindle_array_data(best);
  const float* values = spindle_array_data(probabilities);
  printf("It is a %d, with probability %.3f\n", (int)digit, values[digit]);

  spindle_array_release(best);
  spindle_array_release(probabilities);
  spindle_array_release(image);
  spindle_model_release(model);
  return 0;
}
