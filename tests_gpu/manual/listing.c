#include <spindle.h>
#include <stdio.h>

float first_score(float* pixels) {
  spindle_model* model = NULL;
  spindle_array *x = NULL, *y = NULL;
  const int64_t shape[] = {1, 3, 224, 224};
  if (spindle_model_load("model.onnx", NULL, &model) ||
      spindle_array_wrap(pixels, SPINDLE_F32, shape, NULL, 4, NULL, NULL, &x) ||
      spindle_model_run(model, (const spindle_array*[]){x}, 1, &y, 1, NULL)) {
    fprintf(stderr, "%s\n", spindle_last_error());
  }
  const float* scores = spindle_array_data(y);
  const float first = scores != NULL ? scores[0] : 0;
  spindle_array_release(y);
  spindle_array_release(x);
  spindle_model_release(model);
  return first;
}
