# The programs that pytest drives.
add_executable(recipe_driver recipe_driver.cc recipe_ops.cc)
gradweave_configure(recipe_driver)
target_compile_options(recipe_driver PRIVATE -O0)
target_link_libraries(recipe_driver PRIVATE gradweave::gradweave)
set_target_properties(recipe_driver PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
