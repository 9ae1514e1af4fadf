#pragma once

#include "plan/preparation.h"

namespace gradweave::plan {

/// Gets a constant back, bit for bit, from what stages have made of it. It does not hold the constant.
class WayBack {
 public:
  /// Whether the stage moves or scales its first input, with the help of small constants only.
  static bool can_undo(const Preparation::Stage& stage);

  /// Notes a stage that has run. False if it has lost too much, as a factor of zero does.
  bool add(const Preparation::Stage& stage, const Tensor& input, const Tensor& output);
  /// The input of the first stage, from the output of the last.
  Tensor operator()(Tensor value) const;

 private:
  struct Leg {
    /// One that moves elements, or the inverse of one that scales them.
    Preparation::Stage stage;
    /// For an inverse: two bits for each element, which say by how many units in the last place it is off.
    std::vector<uint8_t> corrections;
  };

  std::vector<Leg> legs_;
};

}  // namespace gradweave::plan
