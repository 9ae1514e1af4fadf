// Spells GraphDefs as text, for graphs that no builder would make.
#pragma once

#include <string>
#include <vector>

inline std::string node(const std::string& name, const std::string& op,
                        const std::vector<std::string>& inputs = {}, const std::string& attrs = "") {
  std::string text = "node { name: '" + name + "' op: '" + op + "' ";
  for (const std::string& input : inputs) text += "input: '" + input + "' ";
  return text + attrs + " }\n";
}

inline std::string attr(const std::string& key, const std::string& value) {
  return "attr { key: '" + key + "' value { " + value + " } } ";
}

inline std::string constant(const std::string& name, const std::string& dtype, const std::string& dims,
                            const std::string& values) {
  return node(
      name, "Const", {},
      attr("dtype", "type: " + dtype) +
          attr("value", "tensor { dtype: " + dtype + " tensor_shape { " + dims + " } " + values + " }"));
}
