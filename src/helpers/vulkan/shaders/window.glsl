// A sliding window. Each vector lists depth, height and width. They are not `const`, because spirv-opt folds
// arithmetic on vectors of specialization constants into invalid code; drivers still see their values.
#define AXES(id, name) \
  INT(id, name##_D); INT(id + 1, name##_H); INT(id + 2, name##_W); \
  ivec3 name = ivec3(name##_D, name##_H, name##_W)
AXES(AFTER_EPILOGUE, KERNEL);
AXES(AFTER_EPILOGUE + 3, STRIDE);
AXES(AFTER_EPILOGUE + 6, DILATION);
AXES(AFTER_EPILOGUE + 9, PAD_BEFORE);
AXES(AFTER_EPILOGUE + 12, PAD_AFTER);
AXES(AFTER_EPILOGUE + 15, INPUT_SIZE);
AXES(AFTER_EPILOGUE + 18, OUTPUT_SIZE);
#define AFTER_WINDOW (AFTER_EPILOGUE + 21)

bool isInside(ivec3 cell) { return all(lessThan(uvec3(cell), uvec3(INPUT_SIZE))); }

ivec3 takeCell(inout int rest, ivec3 size) {
  int w = take(rest, size.z);
  int h = take(rest, size.y);
  return ivec3(take(rest, size.x), h, w);
}
