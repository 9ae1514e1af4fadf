#pragma once

#include <gradweave/core/op.h>

namespace gradweave {

/// An `inner` input names a tensor inside a loop or a branch, which the run around it does not compute.
enum class InputUse : uint8_t { data, constant, shape, update, overwrite, inner };

/// `OpDef::inputs`, parsed.
class Signature {
 public:
  explicit Signature(std::string_view text);

  /// Checks the inputs' number and dtypes, records the dtypes in `attrs`, and says how each input is used.
  std::vector<InputUse> apply(std::span<const TensorInfo> inputs, Attrs& attrs) const;

 private:
  struct Rule {
    InputUse use = InputUse::data;
    std::string type;
    std::string kind;
    bool repeats = false;
  };

  static void check(const Rule& rule, size_t index, DType dtype);

  std::vector<Rule> rules_;
  bool accepts_anything_ = false;
};

}  // namespace gradweave
