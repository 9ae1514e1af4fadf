// Helpers for looking at what was written.
#pragma once

#include <gradweave/ops.h>
#include <gradweave/summary.h>

#include <set>
#include <sstream>

#include "testing.h"

namespace fs = std::filesystem;
namespace summary = gradweave::summary;

using Floats = std::vector<float>;
using Names = std::vector<std::string>;

inline std::string content_of(const fs::path& path) {
  std::ostringstream content;
  content << std::ifstream(path, std::ios::binary).rdbuf();
  return content.str();
}

/// Sorted.
inline Names files_in(const fs::path& folder) {
  std::set<std::string> names;
  for (const auto& entry : fs::directory_iterator(folder)) names.insert(entry.path().filename().string());
  return {names.begin(), names.end()};
}

inline void flip_byte(const fs::path& path, size_t offset) {
  std::string bytes = content_of(path);
  bytes.at(offset) ^= 0x40;
  std::ofstream(path, std::ios::binary) << bytes;
}

/// Every summary value in an event file.
inline std::vector<summary::Value> values_in(const fs::path& path) {
  std::vector<summary::Value> values;
  summary::EventReader reader(path);
  while (const auto event = reader.next())
    values.insert(values.end(), event->values.begin(), event->values.end());
  return values;
}

inline std::vector<int64_t> steps_of(const fs::path& folder, const std::string& tag) {
  const std::vector<summary::Run> runs = summary::read_runs(folder);
  std::vector<int64_t> steps;
  for (const summary::Point& point : runs.at(0).series.at(tag).points) steps.push_back(point.step);
  return steps;
}

/// A variable with these initial values.
inline gw::Variable variable_of(const gw::Graph& graph, std::string_view name, const gw::Tensor& value) {
  const auto initial = [&](const gw::Graph&, const gw::Shape&, gw::DType) {
    return gw::constant(graph, value);
  };
  return gw::variable(graph, name, value.shape(), initial, {.dtype = value.dtype()});
}

inline gw::Tensor vector_of(const Floats& values) { return gw::Tensor::of({values.size()}, values); }
