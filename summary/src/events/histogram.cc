#include "events/histogram.h"

#include <array>
#include <bit>
#include <cfloat>
#include <cmath>

namespace gradweave::summary {
namespace {

constexpr size_t positive_limit_count = 775;
constexpr size_t bucket_count = 2 * positive_limit_count + 1;

/// Finds a value's bucket without a search. The top 16 bits of a double (sign, exponent and four more) pick
/// a cell whose ends differ by at most a factor of 17/16. That is below 1.1, so one comparison is left.
class Buckets {
 public:
  Buckets() {
    double limit = 1e-12;
    for (size_t place = 1; place <= positive_limit_count; ++place, limit *= 1.1) {
      limits_[positive_limit_count + place] = place < positive_limit_count ? limit : INFINITY;
      limits_[positive_limit_count - place] = place < positive_limit_count ? -limit : -DBL_MAX;
    }
    for (uint64_t cell = 0; cell < first_.size(); ++cell) {
      const bool is_negative = cell >= first_.size() / 2;
      const auto lowest = std::bit_cast<double>(cell << 48 | (is_negative ? ~uint64_t{0} >> 16 : 0));
      // The cell of -0 lies below the limit 0, also while the processor takes subnormals for zero.
      const double probe = is_negative ? std::min(lowest, -DBL_MIN) : lowest;
      first_[cell] = std::upper_bound(limits_.begin(), limits_.end() - 1, probe) - limits_.begin();
    }
  }

  /// The first bucket whose limit is above `value`, which must be finite.
  size_t find(double value) const {
    const size_t first = first_[std::bit_cast<uint64_t>(value) >> 48];
    return first + (value >= limits_[first]);
  }
  double limit(size_t bucket) const { return std::min(limits_[bucket], DBL_MAX); }

 private:
  std::array<double, bucket_count> limits_{};
  std::array<uint16_t, 1 << 16> first_{};
};

const Buckets& buckets() {
  static const Buckets instance;
  return instance;
}

void keep_used_buckets(std::span<const int64_t> counts, Histogram& histogram) {
  for (size_t bucket = 0; bucket < counts.size(); ++bucket) {
    if (counts[bucket] == 0) continue;
    if (!histogram.counts.empty() && counts[bucket - 1] == 0) {
      histogram.limits.push_back(buckets().limit(bucket - 1));
      histogram.counts.push_back(0);
    }
    histogram.limits.push_back(buckets().limit(bucket));
    histogram.counts.push_back(static_cast<double>(counts[bucket]));
    histogram.count += histogram.counts.back();
  }
}

struct Tally {
  double min = DBL_MAX;
  double max = -DBL_MAX;
  double sum = 0;
  double sum_squares = 0;
};

template <class T>
Histogram count_values(std::span<const T> values) {
  const Buckets& table = buckets();
  std::array<int64_t, bucket_count> counts{};
  const auto add = [&](double value, Tally& tally) {
    if (!std::isfinite(value)) return;
    ++counts[table.find(value)];
    tally = {std::min(value, tally.min), std::max(value, tally.max), tally.sum + value,
             tally.sum_squares + value * value};
  };
  // With two tallies, a value need not wait for the one before it.
  Tally even;
  Tally odd;
  for (size_t index = 1; index < values.size(); index += 2) {
    add(values[index - 1], even);
    add(values[index], odd);
  }
  if (values.size() % 2 == 1) add(values.back(), even);

  Histogram histogram{.min = std::min(even.min, odd.min),
                      .max = std::max(even.max, odd.max),
                      .sum = even.sum + odd.sum,
                      .sum_squares = even.sum_squares + odd.sum_squares};
  keep_used_buckets(counts, histogram);
  return histogram.count > 0 ? histogram : Histogram{};
}

}  // namespace

Histogram make_histogram(const Tensor& values) {
  if (values.dtype() == DType::float32) return count_values(values.values<float>());
  const Tensor converted = values.cast(DType::float64);
  return count_values(converted.values<double>());
}

}  // namespace gradweave::summary
