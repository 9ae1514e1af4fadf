// These programs stand for users' programs, so they use no test framework.
#pragma once

#include <gradweave/gradweave.h>

#include <cmath>
#include <cstdlib>
#include <iostream>

namespace gw = gradweave;

#define EXPECT(...) expect_at(static_cast<bool>(__VA_ARGS__), #__VA_ARGS__, __LINE__)

inline void expect_at(bool holds, const char* text, int line) {
  if (holds) return;
  std::cerr << "line " << line << ": " << text << " does not hold\n";
  std::exit(1);
}

inline bool near(const gw::Tensor& tensor, const std::vector<double>& expected, double margin = 1e-4) {
  const std::vector<double> values = tensor.to_vector<double>();
  const auto agree = [&](double a, double b) { return std::abs(a - b) <= margin; };
  if (std::equal(values.begin(), values.end(), expected.begin(), expected.end(), agree)) return true;
  std::cerr << "got " << tensor << '\n';
  return false;
}

template <class Action>
bool throws(const Action& action) {
  try {
    action();
  } catch (const gw::Error&) {
    return true;
  }
  return false;
}
