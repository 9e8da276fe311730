// What all shaders share. An operand is an array of up to six outer axes, then rows, then columns. Its type and
// strides are specialization constants, so the branches below are gone once a pipeline is compiled.
// dispatch.cpp writes the constants in the order of their ids.
#extension GL_EXT_control_flow_attributes : require
#if HALVES
#extension GL_EXT_shader_16bit_storage : require
#endif

const int ABSENT = 0, F32 = 1, F16 = 2, DEMOTED = 3, U8 = 4, I8 = 5, I32 = 6, I64 = 7;

#define INT(id, name) layout(constant_id = id) const int name = 1
#define FLAG(id, name) layout(constant_id = id) const bool name = false
#define FLOAT(id, name) layout(constant_id = id) const float name = 0.0
#define OUTER_AXES(id, name) \
  INT(id, name##0); INT(id + 1, name##1); INT(id + 2, name##2); \
  INT(id + 3, name##3); INT(id + 4, name##4); INT(id + 5, name##5)

// The shape of operand 0, which is the result.
OUTER_AXES(80, SIZE);
INT(86, ROWS);
INT(87, COLUMNS);
INT(88, WORKGROUPS);
layout(local_size_x_id = 89) in;
// A shader's own constants start here.
#define OWN 90

const int THREADS = int(gl_WorkGroupSize.x);
const int MATRICES = SIZE0 * SIZE1 * SIZE2 * SIZE3 * SIZE4 * SIZE5;
// Threads take four columns at a time.
const int QUADS = (COLUMNS + 3) / 4;

layout(push_constant) uniform Origins { int origins[8]; };

int workgroup() { return int(gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x); }
int thread() { return int(gl_LocalInvocationID.x); }

// Gives the remainder, and leaves the quotient in `rest`. Unsigned division by a constant is a multiplication.
int take(inout int rest, int size) {
  int whole = int(uint(rest) / uint(size));
  int part = rest - whole * size;
  rest = whole;
  return part;
}

struct Place {
  int a0, a1, a2, a3, a4, a5;
};

Place placeOf(int matrix) {
  Place p;
  p.a5 = take(matrix, SIZE5);
  p.a4 = take(matrix, SIZE4);
  p.a3 = take(matrix, SIZE3);
  p.a2 = take(matrix, SIZE2);
  p.a1 = take(matrix, SIZE1);
  p.a0 = matrix;
  return p;
}

// For shaders with a thread per quad. False past the end.
bool findQuad(out Place place, out int row, out int column) {
  int rest = workgroup() * THREADS + thread();
  column = 4 * take(rest, QUADS);
  row = take(rest, ROWS);
  place = placeOf(rest);
  return rest < MATRICES;
}

// X_VECTOR: every quad is whole, contiguous and aligned.
#define OPERAND(slot, X) \
  INT(slot * 10, X##_TYPE); \
  FLAG(slot * 10 + 1, X##_VECTOR); \
  OUTER_AXES(slot * 10 + 2, X##_STEP); \
  INT(slot * 10 + 8, X##_ROW); \
  INT(slot * 10 + 9, X##_COLUMN); \
  int at##X(Place p, int row, int column) { \
    return origins[slot] + p.a0 * X##_STEP0 + p.a1 * X##_STEP1 + p.a2 * X##_STEP2 + p.a3 * X##_STEP3 + \
           p.a4 * X##_STEP4 + p.a5 * X##_STEP5 + row * X##_ROW + column * X##_COLUMN; \
  }

#define VIEW(slot, access, type, name) \
  layout(binding = slot, std430) access buffer Block##name { type name[]; }
