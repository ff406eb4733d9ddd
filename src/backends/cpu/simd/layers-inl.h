// Norms, rotary positions and the optimizer.
#if defined(TREADLE_SIMD_LAYERS) == defined(HWY_TARGET_TOGGLE)
#ifdef TREADLE_SIMD_LAYERS
#undef TREADLE_SIMD_LAYERS
#else
#define TREADLE_SIMD_LAYERS
#endif

#include "backends/cpu/simd/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace treadle::cpu::HWY_NAMESPACE {

// NaN where the squares overflow. Zero would erase the row, and a diverged model would seem merely to be guessing.
HWY_INLINE float inverse_rms(const float* x, int64_t width, float epsilon) {
  const float squares = dot(x, x, width);
  return 1 / std::sqrt(squares / static_cast<float>(width) + epsilon) + 0 * squares;
}

inline void rms_norm(Matrix<const float> x, const float* gain, float epsilon, Matrix<float> y) {
  for (int64_t row = 0; row < x.rows; ++row) {
    const float* in = x.row(row);
    float* out = y.row(row);
    const Floats scale = splat(inverse_rms(in, x.columns, epsilon));
    for_each_vector(x.columns,
                    [=](auto at) HWY_ATTR { at.store(hn::Mul(hn::Mul(at.load(in), scale), at.load(gain)), out); });
  }
}

inline void rms_norm_gradient(Matrix<const float> x, const float* gain, Matrix<const float> dy, float epsilon,
                              Matrix<float> dx, float* dgain) {
  for (int64_t row = 0; row < x.rows; ++row) {
    const float* in = x.row(row);
    const float* dout = dy.row(row);
    float* din = dx.row(row);
    const float scale = inverse_rms(in, x.columns, epsilon);
    const float along = sum_vectors(x.columns, [=](auto at, Floats sum) HWY_ATTR {
      return hn::MulAdd(hn::Mul(at.load(gain), at.load(dout)), at.load(in), sum);
    });
    const Floats mean = splat(along * scale / static_cast<float>(x.columns));
    for_each_vector(x.columns, [=](auto at) HWY_ATTR {
      const Floats unit = hn::Mul(at.load(in), splat(scale));
      const Floats gradient = at.load(dout);
      at.store(hn::MulAdd(gradient, unit, at.load(dgain)), dgain);
      at.store(hn::Mul(hn::NegMulAdd(unit, mean, hn::Mul(at.load(gain), gradient)), splat(scale)), din);
    });
  }
}

inline void rope(Matrix<const float> x, const float* turns, int64_t pairs, float sine_sign, Matrix<float> y) {
  for (int64_t head = 0; head < x.rows; ++head) {
    const float* in = x.row(head);
    float* out = y.row(head);
    for_each_vector(pairs, [=](auto at) HWY_ATTR {
      const Floats cosine = at.load(turns);
      const Floats sine = hn::Mul(at.load(turns + pairs), splat(sine_sign));
      const Floats first = at.load(in);
      const Floats second = at.load(in + pairs);
      at.store(hn::NegMulAdd(second, sine, hn::Mul(first, cosine)), out);
      at.store(hn::MulAdd(first, sine, hn::Mul(second, cosine)), out + pairs);
    });
    std::copy(in + 2 * pairs, in + x.columns, out + 2 * pairs);
  }
}

inline void adamw(const AdamWStep& step, int64_t count) {
  for_each_vector(count, [step](auto at) HWY_ATTR {
    const Floats gradient = hn::Mul(at.load(step.gradient), splat(step.gradient_scale));
    const Floats mean = hn::MulAdd(at.load(step.mean), splat(step.beta1), hn::Mul(gradient, splat(1 - step.beta1)));
    const Floats variance = hn::MulAdd(at.load(step.variance), splat(step.beta2),
                                       hn::Mul(hn::Mul(gradient, gradient), splat(1 - step.beta2)));
    const Floats spread = hn::Add(hn::Sqrt(hn::Mul(variance, splat(step.variance_correction))), splat(step.epsilon));
    const Floats shrunk = hn::Mul(at.load(step.weight), splat(step.shrink));
    at.store(hn::NegMulAdd(hn::Div(mean, spread), splat(step.rate), shrunk), step.weight);
    at.store(splat(0), step.gradient);
    at.store(mean, step.mean);
    at.store(variance, step.variance);
  });
}

}  // namespace treadle::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
