gradweave_test(optim LINKS gradweave::gradweave SOURCES
  layers_test.cc
  model_test.cc
  optimizer_test.cc)

# tests/interop drives these.
foreach(driver IN ITEMS fit_driver keras_driver)
  add_executable(${driver} ${driver}.cc)
  gradweave_configure(${driver})
  target_compile_options(${driver} PRIVATE -O0)
  target_link_libraries(${driver} PRIVATE gradweave::gradweave)
  set_target_properties(${driver} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
endforeach()
