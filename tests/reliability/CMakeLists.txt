find_package(PNG REQUIRED)
find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)

gradweave_test(limits LINKS gradweave::gradweave protobuf::libprotobuf ZLIB::ZLIB fmt::fmt
  SOURCES limits_test.cc model_limits_test.cc named_files_test.cc)
target_include_directories(test_limits SYSTEM PRIVATE ${PROJECT_BINARY_DIR}/summary/generated)
target_include_directories(test_limits PRIVATE ../summary ${PROJECT_SOURCE_DIR}/summary/src ${PROJECT_SOURCE_DIR}/core/internal)
gradweave_test(concurrency LINKS gradweave::gradweave PNG::PNG Threads::Threads SOURCES concurrency_test.cc)
gradweave_test(endurance LINKS gradweave::gradweave Threads::Threads SOURCES endurance_test.cc memory_test.cc)
