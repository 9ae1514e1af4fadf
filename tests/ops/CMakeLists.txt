# The table of cases, which also seeds the graph fuzzer.
add_library(gradweave_op_cases STATIC
  array.cc
  cases.cc
  image_cases.cc
  imported_cases.cc
  maths_cases.cc
  mistake_cases.cc
  network_cases.cc
  product_cases.cc
  reduction_cases.cc
  shape_cases.cc
  slice_cases.cc
  state_cases.cc
  trial.cc)
gradweave_configure(gradweave_op_cases)
target_compile_options(gradweave_op_cases PRIVATE -O0)
target_include_directories(gradweave_op_cases INTERFACE .)
target_link_libraries(gradweave_op_cases PUBLIC gradweave::ops)

gradweave_test(ops LINKS gradweave_op_cases SOURCES numbers_test.cc reference_test.cc table_test.cc)
set_source_files_properties(reference_test.cc PROPERTIES
  COMPILE_DEFINITIONS GRADWEAVE_SOURCE_FOLDER="${PROJECT_SOURCE_DIR}")
# The references' loops would take most of the time.
set_source_files_properties(array.cc trial.cc PROPERTIES COMPILE_OPTIONS -O1)

# The test `ops` uses the best instruction set. These use the others that this processor has.
set(instruction_sets emulated-16)
if(GRADWEAVE_X86_64)
  include(CheckCXXSourceRuns)
  check_cxx_source_runs("int main() { return !__builtin_cpu_supports(\"avx2\"); }" GRADWEAVE_HOST_HAS_V3)
  check_cxx_source_runs("int main() { return !__builtin_cpu_supports(\"avx512vl\"); }" GRADWEAVE_HOST_HAS_V4)
  if(GRADWEAVE_HOST_HAS_V3)
    list(APPEND instruction_sets x86-64)
  endif()
  if(GRADWEAVE_HOST_HAS_V4)
    list(APPEND instruction_sets x86-64-v3)
  endif()
endif()
foreach(name IN LISTS instruction_sets)
  add_test(NAME ops_${name} COMMAND test_ops ~[planner])
  set_tests_properties(ops_${name} PROPERTIES ENVIRONMENT GRADWEAVE_ISA=${name})
endforeach()

add_test(NAME ops_unknown_instruction_set COMMAND test_ops "the instruction set*")
set_tests_properties(ops_unknown_instruction_set PROPERTIES
  ENVIRONMENT GRADWEAVE_ISA=sparc PASS_REGULAR_EXPRESSION "GRADWEAVE_ISA is 'sparc', but this processor")
