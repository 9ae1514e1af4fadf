if(NOT TARGET gradweave::mpi)
  return()
endif()

# Every rank runs every test case. tests/interop/test_mpi.py starts whole jobs, and kills them.
add_executable(test_mpi
  fit_test.cc
  optimizer_test.cc
  world_test.cc)
add_executable(mpi_driver driver.cc)
foreach(program IN ITEMS test_mpi mpi_driver)
  gradweave_configure(${program})
  target_compile_options(${program} PRIVATE -O0)
  target_link_libraries(${program} PRIVATE gradweave::mpi)
  set_target_properties(${program} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
endforeach()
target_link_libraries(test_mpi PRIVATE gradweave_test_support)
find_package(MPI REQUIRED COMPONENTS CXX)
target_link_libraries(mpi_driver PRIVATE MPI::MPI_CXX)
target_compile_definitions(mpi_driver PRIVATE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)

foreach(ranks IN ITEMS 2 3)
  add_test(NAME mpi_${ranks}_ranks COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/one_host.sh -n ${ranks} $<TARGET_FILE:test_mpi> --order decl)
  # Open MPI does not free all that it allocates.
  set_tests_properties(mpi_${ranks}_ranks PROPERTIES TIMEOUT 300 ENVIRONMENT LSAN_OPTIONS=detect_leaks=0)
endforeach()
