// In a function, a tensor is "node:argument:index", with the name that the op's definition gives its output.
#pragma once

#include <string>
#include <string_view>

namespace gradweave::tf {

/// "argument:index".
std::string name_of_output(std::string_view type, int output);
/// The place of that argument's first tensor. An op that we do not know counts as having one argument.
int place_of_output(std::string_view type, std::string_view argument);

}  // namespace gradweave::tf
