// Ops that write variables. Each gives the variable's new value.
#pragma once

#include <gradweave/core/sources.h>

namespace gradweave {

Output assign_add(const Variable& variable, const Operand& delta, std::string_view name = {});
Output assign_sub(const Variable& variable, const Operand& delta, std::string_view name = {});

/// Change only the rows at `indices`. Repeated indices add up; one out of range is an error.
Output scatter_add(const Variable& variable, const Output& indices, const Output& rows,
                   std::string_view name = {});
Output scatter_sub(const Variable& variable, const Output& indices, const Output& rows,
                   std::string_view name = {});

}  // namespace gradweave
