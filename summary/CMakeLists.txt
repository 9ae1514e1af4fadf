# Protobuf's own package knows what a recent version depends on; Debian has only CMake's module.
find_package(Protobuf CONFIG QUIET)
if(NOT Protobuf_FOUND)
  find_package(Protobuf REQUIRED)
endif()
find_package(nlohmann_json REQUIRED)
find_package(PNG REQUIRED)
find_package(Snappy REQUIRED)
find_package(Threads REQUIRED)

set(generated_folder ${CMAKE_CURRENT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated_folder})
foreach(name bundle dashboards event graph onnx tensor)
  set(proto ${CMAKE_CURRENT_SOURCE_DIR}/proto/gradweave/proto/${name}.proto)
  set(stem ${generated_folder}/gradweave/proto/${name}.pb)
  add_custom_command(OUTPUT ${stem}.cc ${stem}.h DEPENDS ${proto} VERBATIM
    COMMAND protobuf::protoc -I ${CMAKE_CURRENT_SOURCE_DIR}/proto --cpp_out=${generated_folder} ${proto})
  list(APPEND generated_sources ${stem}.cc)
endforeach()
# Apart from our own code, since their warnings are not ours to mend.
add_library(gradweave_messages OBJECT ${generated_sources})
gradweave_configure(gradweave_messages)
set_target_properties(gradweave_messages PROPERTIES UNITY_BUILD OFF)
target_compile_options(gradweave_messages PRIVATE -w $<$<CONFIG:>:-O2>)
target_include_directories(gradweave_messages PRIVATE ${generated_folder})
target_link_libraries(gradweave_messages PRIVATE protobuf::libprotobuf)

# The fuzzers link their own checksums in the place of this file.
set_source_files_properties(src/wire/crc32c.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

# This code only builds graphs. Optimised for size, it is half as large and compiles twice as fast.
file(GLOB_RECURSE graph_sources CONFIGURE_DEPENDS src/graph/*.cc)
add_library(gradweave_graph_files OBJECT ${graph_sources})
gradweave_configure(gradweave_graph_files)
add_dependencies(gradweave_graph_files gradweave_messages)
target_compile_options(gradweave_graph_files PRIVATE $<$<NOT:$<CONFIG:Debug>>:-Os>)
target_include_directories(gradweave_graph_files PRIVATE include src ../core/internal ../ops/internal)
target_include_directories(gradweave_graph_files SYSTEM PRIVATE ${generated_folder})
target_link_libraries(gradweave_graph_files PRIVATE gradweave::ops fmt::fmt protobuf::libprotobuf)

gradweave_room(summary EXCEPT graph USES core ops)
target_sources(gradweave_summary PRIVATE $<TARGET_OBJECTS:gradweave_messages> $<TARGET_OBJECTS:gradweave_graph_files>)
# Only headers, so the installed package does not ask for it.
target_include_directories(gradweave_summary SYSTEM
  PRIVATE $<TARGET_PROPERTY:nlohmann_json::nlohmann_json,INTERFACE_INCLUDE_DIRECTORIES>)
add_dependencies(gradweave_summary gradweave_messages)
target_include_directories(gradweave_summary SYSTEM PRIVATE ${generated_folder})
target_link_libraries(gradweave_summary PRIVATE PNG::PNG Snappy::snappy protobuf::libprotobuf Threads::Threads)
