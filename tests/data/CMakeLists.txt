find_package(ZLIB REQUIRED)

gradweave_test(data LINKS gradweave::data ZLIB::ZLIB SOURCES
  csv_test.cc
  dataset_test.cc
  files_test.cc)

# tests/interop/test_numpy_files.py drives this.
add_executable(data_driver driver.cc)
gradweave_configure(data_driver)
target_link_libraries(data_driver PRIVATE gradweave::data)
set_target_properties(data_driver PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
