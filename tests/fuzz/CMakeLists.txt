find_package(JPEG REQUIRED)
find_package(PNG REQUIRED)
find_package(ZLIB REQUIRED)

# Objects, so that no_checksums.cc goes before the libraries.
add_library(gradweave_fuzz_readers OBJECT
  checkpoint_reader.cc
  data_readers.cc
  encoder_reader.cc
  event_reader.cc
  graph_mutations.cc
  graph_reader.cc
  graph_seeds.cc
  mutations.cc
  no_checksums.cc
  onnx_reader.cc
  picture_reader.cc
  readers.cc
  safetensors_reader.cc)
gradweave_configure(gradweave_fuzz_readers)
target_compile_options(gradweave_fuzz_readers PRIVATE -O0)
target_compile_definitions(gradweave_fuzz_readers PUBLIC GRADWEAVE_FIXTURES="${PROJECT_SOURCE_DIR}/tests/fixtures")
target_include_directories(gradweave_fuzz_readers
  PUBLIC ../support ${PROJECT_SOURCE_DIR}/summary/src ${PROJECT_SOURCE_DIR}/core/internal)
target_include_directories(gradweave_fuzz_readers SYSTEM PUBLIC ${PROJECT_BINARY_DIR}/summary/generated)
target_link_libraries(gradweave_fuzz_readers
  PUBLIC gradweave::gradweave gradweave_op_cases protobuf::libprotobuf JPEG::JPEG PNG::PNG ZLIB::ZLIB fmt::fmt)

gradweave_test_program(test_readers LINKS gradweave_fuzz_readers gradweave_test_support SOURCES *_test.cc)
add_test(NAME readers COMMAND test_readers ~[second])
add_test(NAME readers_second COMMAND test_readers [second])

if(CMAKE_CXX_FLAGS MATCHES "fuzzer-no-link")
  add_executable(fuzzer fuzzer.cc)
  gradweave_configure(fuzzer)
  target_link_libraries(fuzzer PRIVATE gradweave_fuzz_readers)
  target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
  set_target_properties(fuzzer PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
endif()
