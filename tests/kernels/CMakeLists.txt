gradweave_test(kernels LINKS gradweave::ops SOURCES
  chain_test.cc
  compare.cc
  convolution_test.cc
  product_test.cc)
if(TARGET gradweave::optim)
  target_sources(test_kernels PRIVATE allocation_test.cc)
  target_link_libraries(test_kernels PRIVATE gradweave::optim)
endif()

get_directory_property(instruction_sets DIRECTORY ../ops DEFINITION instruction_sets)
foreach(name IN LISTS instruction_sets)
  add_test(NAME kernels_${name} COMMAND test_kernels)
  set_tests_properties(kernels_${name} PROPERTIES ENVIRONMENT GRADWEAVE_ISA=${name})
endforeach()

# Only x86-64 has variants that a processor may lack. Sanitizers add initialisers of their own, and keep functions
# from being inlined.
if(GRADWEAVE_X86_64 AND NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize")
  get_property(variants GLOBAL PROPERTY GRADWEAVE_KERNEL_VARIANTS)
  foreach(name IN LISTS variants)
    add_test(NAME kernel_symbols_${name}
             COMMAND ${CMAKE_COMMAND} -DNM=${CMAKE_NM} -DVARIANT=${name} "-DOBJECTS=$<TARGET_OBJECTS:gradweave_kernels_${name}>"
                     -P ${CMAKE_CURRENT_SOURCE_DIR}/check_symbols.cmake)
  endforeach()
endif()
