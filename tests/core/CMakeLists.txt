find_package(OpenMP REQUIRED COMPONENTS CXX)

gradweave_test(core LINKS gradweave::core OpenMP::OpenMP_CXX SOURCES
  file_test.cc
  graph_test.cc
  plan_test.cc
  session_test.cc
  small_ops.cc
  tensor_test.cc
  threads_test.cc
  variables_test.cc)
target_include_directories(test_core PRIVATE ${PROJECT_SOURCE_DIR}/core/internal ${PROJECT_SOURCE_DIR}/core/src)
if(CMAKE_CXX_FLAGS MATCHES "-fsanitize")
  set_property(SOURCE plan_test.cc PROPERTY COMPILE_DEFINITIONS GRADWEAVE_SANITIZED)
endif()
