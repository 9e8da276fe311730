// The numbers are those of Activation::Kind.
const int CLAMP = 1, LEAKY_RELU = 2, SIGMOID = 3, TANH = 4, SWISH = 5, HARD_SIGMOID = 6, HARD_SWISH = 7, GELU = 8,
          GELU_TANH = 9;

vec4 clampOrNan(vec4 x, float low, float high) { return mix(min(max(x, low), high), x, isNan(x)); }
vec4 sigmoid(vec4 x) { return mix(1.0 / (1.0 + exp(-x)), x, isNan(x)); }

// Some drivers' tanh overflows to NaN, and the quotient loses its digits near 0.
vec4 safeTanh(vec4 x) {
  vec4 square = x * x;
  vec4 series = x + x * square * (-1.0 / 3 + square * (2.0 / 15 - square * (17.0 / 315)));
  return mix(2.0 * sigmoid(2.0 * x) - 1.0, series, lessThan(square, vec4(0.03)));
}

// erfc(|x|), by formula 7.1.26 of Abramowitz and Stegun: the error is below 1.5e-7.
vec4 tailOfErf(vec4 x) {
  vec4 t = 1.0 / (1.0 + 0.3275911 * abs(x));
  return t * (0.254829592 + t * (-0.284496736 + t * (1.421413741 + t * (-1.453152027 + t * 1.061405429)))) * exp(-x * x);
}

vec4 activate(int kind, float alpha, float beta, vec4 x) {
  if (kind == CLAMP) return clampOrNan(x, alpha, beta);
  if (kind == LEAKY_RELU) return mix(x, alpha * x, lessThan(x, vec4(0)));
  if (kind == SIGMOID) return sigmoid(x);
  if (kind == TANH) return safeTanh(x);
  if (kind == SWISH) return x * sigmoid(x);
  if (kind == HARD_SIGMOID) return clampOrNan(alpha * x + beta, 0.0, 1.0);
  if (kind == HARD_SWISH) return x * clamp(alpha * x + beta, 0.0, 1.0);
  if (kind == GELU) {
    vec4 tail = 0.5 * tailOfErf(x * 0.70710678);
    return x * mix(1.0 - tail, tail, lessThan(x, vec4(0)));
  }
  if (kind == GELU_TANH) return x * sigmoid(1.59576912 * (x + 0.044715 * x * x * x));
  return x;
}
