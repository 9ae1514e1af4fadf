#include "core/control.h"

#include "core/fail.h"

namespace gradweave {

ControlLayout::ControlLayout(std::string_view type, const Attrs& attrs, size_t input_count)
    : is_loop(type == "Loop"), states(is_loop ? 2 : 1), end(input_count) {
  const auto count = [&](std::string_view name) {
    const auto number = attrs.get<int64_t>(name, 0);
    if (number < 0 || number > static_cast<int64_t>(end)) fail("it cannot have {} {}", number, name);
    return static_cast<size_t>(number);
  };
  sequences = states + (is_loop ? count("states") : 0);
  captures = sequences + (is_loop ? count("sequences") : 0);
  arguments = captures + count("captures");
  results = arguments + captures - states;
  saved = end - (is_loop ? count("saved") : 0);
  if (results + 1 + state_count() > saved || (!is_loop && (end - results) % 2 != 0))
    fail("its {} inputs do not fit its attributes", end);
}

}  // namespace gradweave
