# Protobuf's own package knows what a recent version depends on; Debian has only CMake's module.
find_package(Protobuf CONFIG QUIET)
if(NOT Protobuf_FOUND)
  find_package(Protobuf REQUIRED)
endif()
find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)

set(generated_folder ${CMAKE_CURRENT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated_folder})
foreach(name bundle dashboards event graph tensor)
  set(proto ${CMAKE_CURRENT_SOURCE_DIR}/proto/gradweave/proto/${name}.proto)
  set(stem ${generated_folder}/gradweave/proto/${name}.pb)
  add_custom_command(OUTPUT ${stem}.cc ${stem}.h DEPENDS ${proto} VERBATIM
    COMMAND protobuf::protoc -I ${CMAKE_CURRENT_SOURCE_DIR}/proto --cpp_out=${generated_folder} ${proto})
  list(APPEND generated_sources ${stem}.cc)
endforeach()
set_source_files_properties(${generated_sources} PROPERTIES COMPILE_OPTIONS -w)

gradweave_room(summary USES core ops SOURCES
  src/checkpoint/bundle_reader.cc
  src/checkpoint/bundle_writer.cc
  src/checkpoint/checkpoint.cc
  src/checkpoint/folder.cc
  src/checkpoint/restoration.cc
  src/checkpoint/saver.cc
  src/checkpoint/table.cc
  src/events/event_file.cc
  src/events/histogram.cc
  src/events/pictures.cc
  src/events/reader.cc
  src/events/records.cc
  src/events/run_metadata.cc
  src/events/summary_ops.cc
  src/events/values.cc
  src/events/writer.cc
  src/format/crc32c.cc
  src/format/tensor_proto.cc
  src/format/text.cc
  src/graph/attr_proto.cc
  src/graph/dialects.cc
  src/graph/export.cc
  src/graph/freeze.cc
  src/graph/graph_file.cc
  src/graph/import.cc
  src/graph/known_ops.cc
  src/graph/wiring.cc
  src/projector.cc
  ${generated_sources})
target_include_directories(gradweave_summary SYSTEM PRIVATE ${generated_folder})
target_link_libraries(gradweave_summary PRIVATE protobuf::libprotobuf Threads::Threads ZLIB::ZLIB)
