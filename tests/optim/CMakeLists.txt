# Layers are tested here, since that takes an optimizer.
gradweave_test(optim LINKS gradweave::gradweave SOURCES fit/*_test.cc model/*_test.cc objectives/*_test.cc optimizers/*_test.cc
                     ../ops/layers/*_test.cc)
gradweave_test_drivers()
add_subdirectory(mpi)
