# Layers are tested here, since that takes an optimizer.
gradweave_test(optim LINKS gradweave::gradweave SOURCES model/*_test.cc optimizers/*_test.cc ../ops/layers/*_test.cc)
gradweave_test_drivers()
add_subdirectory(mpi)
