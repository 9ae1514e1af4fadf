gradweave_test(optim LINKS gradweave::gradweave SOURCES
  layers_test.cc
  optimizer_test.cc)

# tests/interop/test_keras.py drives this.
add_executable(keras_driver keras_driver.cc)
gradweave_configure(keras_driver)
target_compile_options(keras_driver PRIVATE -O0)
target_link_libraries(keras_driver PRIVATE gradweave::gradweave)
set_target_properties(keras_driver PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
