#pragma once

#include "vector.h"

namespace gradweave::kernels::GRADWEAVE_VARIANT {

/// For x up to 0, within two units in the last place. Gives 0 below the normal range, and lets a NaN through.
GRADWEAVE_INLINE inline Vector exp_of_negative(Vector x) {
  constexpr float rounder = 0x1.8p23F;
  const Vector shifted = x * 1.44269504F + rounder;
  const Vector power = shifted - rounder;
  // The first part of log(2) is short enough for its product to be exact.
  const Vector rest = (x - power * 0.693145752F) - power * 1.42860677e-6F;
  Vector series = rest * (1.0F / 5040) + 1.0F / 720;
  series = series * rest + 1.0F / 120;
  series = series * rest + 1.0F / 24;
  series = series * rest + 1.0F / 6;
  series = series * rest + 0.5F;
  series = series * rest + 1.0F;
  series = series * rest + 1.0F;
  const auto scale = reinterpret_cast<Vector>((reinterpret_cast<Mask>(shifted) + 127) << 23);
  return x < -87.0F ? Vector{} : series * scale;
}

}  // namespace gradweave::kernels::GRADWEAVE_VARIANT
