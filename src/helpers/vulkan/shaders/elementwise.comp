#version 450
// Up to 16 functions of up to 7 arrays, in one pass.
#include "floats.glsl"
#include "activations.glsl"

VIEW(0, , uint, wordsZ);
#include "bytes.glsl"

NUMBER_INPUT(1, A)
INPUT(2, B)
NUMBER_INPUT(3, C)
INPUT(4, D)
INPUT(5, E)
INPUT(6, F)
INPUT(7, G)
const int INPUTS = 7;

// After the activations, in the order of Function in elementwise.cpp.
const int ADD = 10, SUBTRACT = 11, MULTIPLY = 12, DIVIDE = 13, POWER = 14, MAXIMUM = 15, MINIMUM = 16, PRELU = 17,
          EQUAL = 18, UNEQUAL = 19, LESS = 20, LESS_OR_EQUAL = 21, GREATER = 22, GREATER_OR_EQUAL = 23, SELECT = 24,
          NEGATE = 25, ABSOLUTE = 26, SQUARE = 27, FLOOR = 28, CEILING = 29, ROUND = 30, ROOT = 31, INVERSE_ROOT = 32,
          RECIPROCAL = 33, EXP = 34, LOG = 35, ERF = 36, SOFTPLUS = 37, ELU = 38, IS_NAN = 39, SHIFT = 40,
          NEAREST_QUOTIENT = 41;

// A step's code has a byte each for the function and its three operands: an input, or INPUTS + an earlier step.
INT(OWN, STEPS);
FLAG(OWN + 1, GIVES_INTEGERS);
#define STEP(s) INT(OWN + 2 + 3 * s, CODE##s); FLOAT(OWN + 3 + 3 * s, ALPHA##s); FLOAT(OWN + 4 + 3 * s, BETA##s)
STEP(0); STEP(1); STEP(2); STEP(3); STEP(4); STEP(5); STEP(6); STEP(7);
STEP(8); STEP(9); STEP(10); STEP(11); STEP(12); STEP(13); STEP(14); STEP(15);
#define ALL(n) {n##0, n##1, n##2, n##3, n##4, n##5, n##6, n##7, n##8, n##9, n##10, n##11, n##12, n##13, n##14, n##15}

// GLSL leaves its own functions undefined outside their domains.
vec4 atEdges(vec4 x, vec4 value, float atZero, float atInfinity) {
  value = mix(value, vec4(atInfinity), equal(floatBitsToUint(x), uvec4(0x7f800000u)));
  value = mix(value, vec4(atZero), equal(x, vec4(0)));
  return mix(mix(value, vec4(NAN), lessThan(x, vec4(0))), x, isNan(x));
}

float power(float x, float y) {
  if (y == 2.0) return x * x;
  if (y == 3.0) return x * x * x;
  if (y == 0.0 || x == 1.0) return 1.0;
  if (any(isNan(vec4(x, y, 0, 0)))) return NAN;
  float size = abs(x) == 1.0 ? 1.0 : exp2(y * atEdges(vec4(abs(x)), vec4(log2(abs(x))), -INFINITY, INFINITY).x);
  if (floatBitsToInt(x) >= 0) return size;
  if (floor(y) != y) return x == 0.0 || x == -INFINITY ? size : NAN;
  return floor(0.5 * y) != 0.5 * y ? -size : size;
}

vec4 erf(vec4 x) {
  vec4 square = x * x;
  vec4 series = 1.12837917 * x * (1.0 + square * (-1.0 / 3 + square * (0.1 - square * (1.0 / 42))));
  return mix(mix(sign(x) * (1.0 - tailOfErf(x)), series, lessThan(square, vec4(0.06))), x, isNan(x));
}

// A device's division may be 2.5 units off, which would send an exact tie either way. One correction settles it.
// NaN gives 0.
vec4 nearestQuotient(vec4 x, vec4 y) {
  precise vec4 rough = x / y;
  precise vec4 exact = rough + fma(-rough, y, x) / y;
  return mix(roundEven(mix(rough, exact, isFinite(exact))), vec4(0), isNan(rough));
}

vec4 apply(int function, float alpha, float beta, vec4 x, vec4 y, vec4 z) {
  vec4 ordered = vec4(not(isNan(x))) * vec4(not(isNan(y)));
  switch (function) {
    case ADD: return x + y;
    case SUBTRACT: return x - y;
    case MULTIPLY: return x * y;
    case DIVIDE: return x / y;
    case POWER: return vec4(power(x.x, y.x), power(x.y, y.y), power(x.z, y.z), power(x.w, y.w));
    case MAXIMUM: return larger(x, y);
    case MINIMUM: return smaller(x, y);
    case PRELU: return mix(x, x * y, lessThan(x, vec4(0)));
    case EQUAL: return ordered * vec4(equal(x, y));
    case UNEQUAL: return 1.0 - ordered * vec4(equal(x, y));
    case LESS: return ordered * vec4(lessThan(x, y));
    case LESS_OR_EQUAL: return ordered * vec4(lessThanEqual(x, y));
    case GREATER: return ordered * vec4(greaterThan(x, y));
    case GREATER_OR_EQUAL: return ordered * vec4(greaterThanEqual(x, y));
    case SELECT: return mix(z, y, notEqual(x, vec4(0)));
    case NEGATE: return -x;
    case ABSOLUTE: return abs(x);
    case SQUARE: return x * x;
    case FLOOR: return floor(x);
    case CEILING: return ceil(x);
    case ROUND: return roundEven(x);
    case ROOT: return atEdges(x, sqrt(x), 0.0, INFINITY);
    case INVERSE_ROOT: return mix(atEdges(x, inversesqrt(x), 0.0, 0.0), 1.0 / x, equal(x, vec4(0)));
    case RECIPROCAL: return 1.0 / x;
    case EXP: return mix(exp(x), x, isNan(x));
    case LOG: return atEdges(x, log(x), -INFINITY, INFINITY);
    case ERF: return erf(x);
    case SOFTPLUS: return larger(x, vec4(0)) + log(1.0 + exp(-abs(x)));
    case ELU: return mix(x, alpha * (exp(x) - 1.0), lessThan(x, vec4(0)));
    case IS_NAN: return vec4(isNan(x));
    case SHIFT: return x + alpha;
    case NEAREST_QUOTIENT: return nearestQuotient(x, y);
  }
  return activate(function, alpha, beta, x);
}

void main() {
  Place place;
  int row, column;
  if (!findQuad(place, row, column)) return;
  int count = COLUMNS - column;
  vec4 values[INPUTS + STEPS];
#define READ(i, X) values[i] = X##_TYPE != ABSENT ? loadQuad##X(at##X(place, row, column), count) : vec4(0)
  READ(0, A); READ(1, B); READ(2, C); READ(3, D); READ(4, E); READ(5, F); READ(6, G);
  int codes[16] = ALL(CODE);
  float alphas[16] = ALL(ALPHA), betas[16] = ALL(BETA);
  [[unroll]] for (int s = 0; s < STEPS; ++s) {
    int code = codes[s];
    values[INPUTS + s] =
        apply(code & 255, alphas[s], betas[s], values[code >> 8 & 255], values[code >> 16 & 255], values[code >> 24]);
  }
  vec4 result = values[INPUTS + STEPS - 1];
  if (GIVES_INTEGERS) storeBytes(atZ(place, row, column), count, uvec4(ivec4(result)) & 255u);
  else if (Z_TYPE == U8) storeBytes(atZ(place, row, column), count, uvec4(notEqual(magnitude(result), uvec4(0))));
  else storeQuad(atZ(place, row, column), count, result);
}
