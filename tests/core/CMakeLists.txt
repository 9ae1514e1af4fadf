find_package(OpenMP REQUIRED COMPONENTS CXX)

gradweave_test(core LINKS gradweave::core OpenMP::OpenMP_CXX SOURCES small_ops.cc */*_test.cc)
target_include_directories(test_core PRIVATE ${PROJECT_SOURCE_DIR}/core/internal ${PROJECT_SOURCE_DIR}/core/src)
if(CMAKE_CXX_FLAGS MATCHES "-fsanitize")
  target_compile_definitions(test_core PRIVATE GRADWEAVE_SANITIZED)
endif()
