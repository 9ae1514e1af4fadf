#include <algorithm>
#include <array>
#include <atomic>
#include <mutex>

#include "core/limit_checks.h"

namespace gradweave {
namespace {

struct Field {
  Limit member;
  std::string_view name;
  /// Sums of a few sizes up to this cannot overflow.
  int64_t highest = int64_t{1} << 56;
};

constexpr std::array<Field, 8> fields{{
    {&Limits::rank, "rank", Limits().rank},
    {&Limits::tensor_bytes, "tensor_bytes"},
    {&Limits::run_bytes, "run_bytes"},
    {&Limits::graph_nodes, "graph_nodes", int64_t{1} << 30},
    {&Limits::record_bytes, "record_bytes", Limits().record_bytes},
    {&Limits::unpacked_bytes, "unpacked_bytes"},
    {&Limits::repeated_bytes, "repeated_bytes"},
    {&Limits::loop_steps, "loop_steps"},
}};
static_assert(sizeof(Limits) == fields.size() * sizeof(int64_t));

/// Every Shape and Tensor reads these, so they take no lock. 0 stands for the default.
std::array<std::atomic<int64_t>, fields.size()> chosen{};

size_t place_of(Limit which) { return std::ranges::find(fields, which, &Field::member) - fields.begin(); }

}  // namespace

int64_t limit(Limit which) {
  const int64_t value = chosen[place_of(which)].load(std::memory_order_relaxed);
  return value > 0 ? value : Limits().*which;
}

Limits limits() {
  Limits current;
  for (const Field& field : fields) current.*field.member = limit(field.member);
  return current;
}

Limits set_limits(const Limits& wanted) {
  for (const Field& field : fields) {
    const int64_t value = wanted.*field.member;
    if (value < 1 || value > field.highest) {
      fail("Limits::{} must be from 1 to {}, not {}", field.name, field.highest, value);
    }
  }
  static std::mutex changing;
  const std::lock_guard lock(changing);
  const Limits replaced = limits();
  for (const Field& field : fields) chosen[place_of(field.member)] = wanted.*field.member;
  return replaced;
}

void throw_over_limit(Limit which, const std::string& what) {
  throw OverLimit(fmt::format("{} is over the limit (Limits::{} is {})", what, fields[place_of(which)].name,
                              limit(which)));
}

void check_tensor_limit(DType dtype, const Shape& shape) {
  // Shape has seen to it that the product of the dimensions fits.
  uint64_t elements = 1;
  for (const int64_t dim : shape.dims()) elements *= std::max<int64_t>(dim, 1);
  uint64_t bytes = 0;
  if (__builtin_mul_overflow(elements, size_of(dtype), &bytes)) bytes = UINT64_MAX;
  check_limit(&Limits::tensor_bytes, bytes, "a tensor of {} {}", dtype, shape);
}

}  // namespace gradweave
