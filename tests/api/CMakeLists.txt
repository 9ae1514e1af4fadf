find_package(Threads REQUIRED)

gradweave_test(api LINKS gradweave::gradweave Threads::Threads SOURCES
  gan_test.cc
  numerics_test.cc
  own_op_test.cc
  physics_test.cc
  q_learning_test.cc
  sequence_test.cc
  serving_test.cc)

# Every whole program in the manual is built, and all other C++ in it is compiled as one file.
include(${PROJECT_SOURCE_DIR}/cmake/Examples.cmake)
file(GLOB pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/*.md ${PROJECT_SOURCE_DIR}/docs/*.md)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${pages})
set(all_fragments "#include \"manual.h\"\n")
foreach(page IN LISTS pages)
  gradweave_extract_examples(${page} ${CMAKE_CURRENT_BINARY_DIR}/examples sources fragments)
  string(APPEND all_fragments "${fragments}")
  foreach(source IN LISTS sources)
    get_filename_component(name ${source} NAME_WE)
    file(STRINGS ${source} uses_mpi REGEX "<gradweave/mpi.h>")
    if(uses_mpi AND NOT TARGET gradweave::mpi)
      continue()
    endif()
    add_executable(example_${name} ${source})
    gradweave_configure(example_${name})
    target_compile_options(example_${name} PRIVATE -O0)
    target_link_libraries(example_${name} PRIVATE gradweave::gradweave)
    if(uses_mpi)
      target_link_libraries(example_${name} PRIVATE gradweave::mpi)
    endif()
    set_target_properties(example_${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
  endforeach()
endforeach()
file(CONFIGURE OUTPUT examples/fragments.cc CONTENT "@all_fragments@" @ONLY)
add_library(example_fragments OBJECT ${CMAKE_CURRENT_BINARY_DIR}/examples/fragments.cc)
gradweave_configure(example_fragments)
target_compile_options(example_fragments PRIVATE -O0 -Wno-unused)
target_include_directories(example_fragments PRIVATE .)
target_link_libraries(example_fragments PRIVATE gradweave::gradweave)

add_test(NAME docs_extending COMMAND example_extending_1)
add_test(NAME docs_graphs COMMAND example_graphs_1)
