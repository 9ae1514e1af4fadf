gradweave_test(summary LINKS gradweave::gradweave SOURCES
  checkpoint_test.cc
  compatibility_test.cc
  event_reader_test.cc
  graph_file_test.cc
  import_test.cc
  projector_test.cc
  saver_test.cc
  summary_ops_test.cc
  writer_test.cc)
# To get past checksums, some tests forge files with the room's own codecs.
target_include_directories(test_summary PRIVATE ${PROJECT_SOURCE_DIR}/summary/src ${PROJECT_SOURCE_DIR}/core/internal)
target_compile_definitions(test_summary PRIVATE GRADWEAVE_FIXTURES="${PROJECT_SOURCE_DIR}/tests/fixtures")

# A program of its own, since it replaces the system's calls.
gradweave_test(faults LINKS gradweave::summary ${CMAKE_DL_LIBS} SOURCES faults_test.cc faulty_disk.cc)
if(GRADWEAVE_BUILD_APPS)
  target_link_libraries(test_faults PRIVATE gradweave_app_support)
  target_compile_definitions(test_faults PRIVATE GRADWEAVE_HAS_APPS)
endif()

# Programs that tests/interop calls, and the one that writes tests/fixtures/versions.
foreach(driver dump_events large_checkpoint log_samples write_compatibility_set)
  add_executable(${driver} drivers/${driver}.cc)
  gradweave_configure(${driver})
  target_link_libraries(${driver} PRIVATE gradweave::gradweave fmt::fmt)
  set_target_properties(${driver} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
endforeach()

add_test(NAME docs_serving COMMAND example_serving_1 ${PROJECT_SOURCE_DIR}/tests/fixtures/tensorflow/convnet_frozen.pb)
