#include "graph/onnx/names.h"

#include <algorithm>
#include <sstream>

namespace gradweave::onnx {
namespace {

bool is_alphanumeric(char letter) {
  return (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z') ||
         (letter >= '0' && letter <= '9');
}

/// From a list such as "['', 'layer1', 'layer1.0', 'add']", the last but one.
std::string innermost_module(const std::string& list) {
  std::vector<std::string> quoted;
  std::istringstream parts(list);
  for (std::string between, name; std::getline(parts, between, '\'') && std::getline(parts, name, '\'');)
    quoted.push_back(name);
  return quoted.size() < 2 ? "" : quoted[quoted.size() - 2];
}

}  // namespace

std::string valid_name(std::string_view name) {
  constexpr size_t longest = 400;
  if (name.ends_with(":0")) name.remove_suffix(2);
  std::string valid;
  for (const char letter : name.substr(0, longest)) {
    if ((valid.empty() && !is_alphanumeric(letter)) || (letter == '/' && valid.back() == '/')) continue;
    valid += is_alphanumeric(letter) || letter == '.' || letter == '-' || letter == '/' ? letter : '_';
  }
  if (valid.ends_with('/')) valid.pop_back();
  return valid.empty() ? "tensor" : valid;
}

std::string module_path(std::string_view name) {
  std::string path, outer;
  std::istringstream parts(valid_name(name));
  // TorchScript repeats a container's name in those of its members: "layer1/layer1.0".
  for (std::string part; std::getline(parts, part, '/'); outer = part)
    path += '/' + (part.starts_with(outer + '.') ? part.substr(outer.size() + 1) : part);
  std::ranges::replace(path, '.', '/');
  return valid_name(path);
}

std::string scope_of(const proto::onnx::NodeProto& node) {
  const std::string& own = node.name().empty() ? node.op_type() : node.name();
  for (const auto& entry : node.metadata_props()) {
    if (entry.key() == "pkg.torch.onnx.name_scopes")
      return module_path(innermost_module(entry.value()) + '/' + own);
  }
  return module_path(own);
}

}  // namespace gradweave::onnx
