find_package(Catch2 REQUIRED)

# Catch2 3 is a library with a main(); version 2 is a header, so its main() is built here, once.
add_library(gradweave_test_support STATIC support/main.cc)
gradweave_configure(gradweave_test_support)
target_include_directories(gradweave_test_support PUBLIC support)
target_link_libraries(gradweave_test_support PUBLIC Catch2::Catch2 gradweave::core)
target_compile_definitions(gradweave_test_support PUBLIC GRADWEAVE_CATCH_VERSION=${Catch2_VERSION_MAJOR})

# One test program. Tests build unoptimised, which is three times as fast; the library does the arithmetic.
#   gradweave_test(NAME LINKS <target>... SOURCES <file>...)
function(gradweave_test name)
  cmake_parse_arguments(TEST "" "" "LINKS;SOURCES" ${ARGN})
  add_executable(test_${name} ${TEST_SOURCES})
  gradweave_configure(test_${name})
  target_compile_options(test_${name} PRIVATE -O0)
  target_link_libraries(test_${name} PRIVATE gradweave_test_support ${TEST_LINKS})
  set_target_properties(test_${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
  add_test(NAME ${name} COMMAND test_${name})
endfunction()
target_compile_options(gradweave_test_support PRIVATE -O0)

add_subdirectory(core)
add_subdirectory(ops)
add_subdirectory(data)
add_subdirectory(api)
add_subdirectory(optim)
add_subdirectory(summary)
add_subdirectory(interop)
