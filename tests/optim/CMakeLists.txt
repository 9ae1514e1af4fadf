# Layers are tested here, since that takes an optimizer.
gradweave_test(optim LINKS gradweave::gradweave SOURCES explain/*_test.cc fit/*_test.cc model/*_test.cc
                     objectives/*_test.cc optimizers/*_test.cc ../ops/layers/*_test.cc)
gradweave_test_drivers()
# These look at their own lines.
set_source_files_properties(explain/mistakes_test.cc drivers/board_driver.cc
                            PROPERTIES COMPILE_OPTIONS -g1 SKIP_UNITY_BUILD_INCLUSION ON)
add_subdirectory(mpi)
