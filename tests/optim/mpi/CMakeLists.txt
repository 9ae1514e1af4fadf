if(NOT TARGET gradweave::mpi)
  return()
endif()

# Every rank runs every test case. tests/interop/test_mpi.py starts whole jobs, and kills them.
find_package(MPI REQUIRED COMPONENTS CXX)
gradweave_test_program(test_mpi LINKS gradweave::mpi gradweave_test_support SOURCES *_test.cc)
gradweave_test_program(mpi_driver LINKS gradweave::mpi MPI::MPI_CXX SOURCES driver.cc)
target_compile_definitions(mpi_driver PRIVATE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)

foreach(ranks IN ITEMS 2 3)
  add_test(NAME mpi_${ranks}_ranks COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/one_host.sh -n ${ranks} $<TARGET_FILE:test_mpi> --order decl)
  # Open MPI does not free all that it allocates.
  set_tests_properties(mpi_${ranks}_ranks PROPERTIES TIMEOUT 300 ENVIRONMENT LSAN_OPTIONS=detect_leaks=0)
endforeach()
