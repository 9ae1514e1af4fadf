find_package(Snappy REQUIRED)
gradweave_test(summary LINKS gradweave::gradweave Snappy::snappy SOURCES compatibility_test.cc */*_test.cc)
# To get past checksums, some tests forge files with the room's own codecs.
target_include_directories(test_summary PRIVATE ${PROJECT_SOURCE_DIR}/summary/src ${PROJECT_SOURCE_DIR}/core/internal)
target_compile_definitions(test_summary PRIVATE GRADWEAVE_FIXTURES="${PROJECT_SOURCE_DIR}/tests/fixtures")

# A program of its own, since it replaces the system's calls.
gradweave_test(faults LINKS gradweave::summary ${CMAKE_DL_LIBS} SOURCES faults_test.cc faulty_disk.cc)
if(GRADWEAVE_BUILD_APPS)
  target_link_libraries(test_faults PRIVATE gradweave_app_support)
  target_compile_definitions(test_faults PRIVATE GRADWEAVE_HAS_APPS)
endif()

gradweave_test_drivers()
target_include_directories(export_driver PRIVATE ${PROJECT_SOURCE_DIR}/summary/src)
gradweave_test_program(onnx_driver LINKS gradweave::gradweave gradweave_op_cases SOURCES onnx_driver.cc)

add_test(NAME docs_serving COMMAND example_serving_1 ${PROJECT_SOURCE_DIR}/tests/fixtures/tensorflow/convnet_frozen.pb)
