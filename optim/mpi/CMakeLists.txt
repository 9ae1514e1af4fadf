# gradweave::mpi exists where MPI is found. -DCMAKE_DISABLE_FIND_PACKAGE_MPI=ON leaves it out.
find_package(MPI QUIET COMPONENTS CXX)
if(NOT MPI_CXX_FOUND)
  message(STATUS "gradweave: MPI was not found, so there is no gradweave::mpi")
  return()
endif()

add_library(gradweave_mpi
  src/all_reduce.cc
  src/broadcast.cc
  src/communicator.cc
  src/courier.cc
  src/join.cc)
add_library(gradweave::mpi ALIAS gradweave_mpi)
gradweave_configure(gradweave_mpi)
target_include_directories(gradweave_mpi PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
                                         PRIVATE ../internal ${PROJECT_SOURCE_DIR}/core/internal)
target_link_libraries(gradweave_mpi PUBLIC gradweave::optim PRIVATE fmt::fmt MPI::MPI_CXX)
# MPI's C interface is enough. Its C++ one would be another library to load.
target_compile_definitions(gradweave_mpi PRIVATE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
target_compile_options(gradweave_mpi PRIVATE $<$<CONFIG:>:-O2>)
if(NOT PROJECT_IS_TOP_LEVEL AND NOT GRADWEAVE_INSTALL)
  set_target_properties(gradweave_mpi PROPERTIES EXCLUDE_FROM_ALL ON)
endif()
