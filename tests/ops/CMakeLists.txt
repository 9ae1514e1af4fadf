# The table of cases, which also seeds the graph fuzzer.
file(GLOB cases CONFIGURE_DEPENDS families/*cases.cc)
add_library(gradweave_op_cases STATIC ${cases} families/array.cc families/trial.cc)
gradweave_configure(gradweave_op_cases)
target_compile_options(gradweave_op_cases PRIVATE -O0)
target_include_directories(gradweave_op_cases INTERFACE families)
target_link_libraries(gradweave_op_cases PUBLIC gradweave::ops)
# The references' loops would take most of the time.
set_source_files_properties(families/array.cc families/trial.cc PROPERTIES COMPILE_OPTIONS -O1)

gradweave_test(ops LINKS gradweave_op_cases SOURCES families/*_test.cc)
target_compile_definitions(test_ops PRIVATE GRADWEAVE_SOURCE_FOLDER="${PROJECT_SOURCE_DIR}")
gradweave_test(kernels LINKS gradweave::ops SOURCES compute/compare.cc compute/*_test.cc fusion/*_test.cc)
target_include_directories(test_kernels PRIVATE ${PROJECT_SOURCE_DIR}/ops/internal)
if(TARGET gradweave::optim)
  target_sources(test_kernels PRIVATE allocation_test.cc)
  target_link_libraries(test_kernels PRIVATE gradweave::optim)
endif()

# `ops` and `kernels` use the best instruction set. These use the others that this build has and this processor runs.
get_property(variants GLOBAL PROPERTY GRADWEAVE_KERNEL_VARIANTS)
set(instruction_sets "")
if(GRADWEAVE_HOST_HAS_v3 AND "baseline" IN_LIST variants)
  list(APPEND instruction_sets x86-64)
endif()
if(GRADWEAVE_HOST_HAS_v4 AND "v3" IN_LIST variants)
  list(APPEND instruction_sets x86-64-v3)
endif()
if(NOT GRADWEAVE_HOST_HAS_v4 OR "v4" IN_LIST GRADWEAVE_KERNELS)
  find_package(Eigen3 REQUIRED NO_MODULE)
  gradweave_kernel_variant(emulated 16)
  add_library(gradweave_emulation OBJECT emulated_kernels.cc)
  gradweave_configure(gradweave_emulation)
  target_include_directories(gradweave_emulation PRIVATE ${PROJECT_SOURCE_DIR}/ops/src)
  target_link_libraries(gradweave_emulation PRIVATE gradweave::ops)
  foreach(program IN ITEMS test_ops test_kernels)
    target_sources(${program} PRIVATE $<TARGET_OBJECTS:gradweave_emulation> $<TARGET_OBJECTS:gradweave_kernels_emulated>)
  endforeach()
  list(APPEND instruction_sets emulated-16)
  list(APPEND variants emulated)
endif()
foreach(name IN LISTS instruction_sets)
  add_test(NAME ops_${name} COMMAND test_ops ~[planner])
  add_test(NAME kernels_${name} COMMAND test_kernels)
  set_tests_properties(ops_${name} kernels_${name} PROPERTIES ENVIRONMENT GRADWEAVE_ISA=${name})
endforeach()

# The narrow products on AMX and beside it, whichever of the two `kernels` has used.
foreach(pair IN ITEMS "emulated;emulated-amx" "v4;x86-64-v4")
  list(POP_FRONT pair variant name)
  if(variant IN_LIST variants AND (GRADWEAVE_HOST_HAS_v4 OR variant STREQUAL "emulated"))
    add_test(NAME narrow_${name} COMMAND test_kernels "*bfloat16*,*integer*")
    set_tests_properties(narrow_${name} PROPERTIES ENVIRONMENT GRADWEAVE_ISA=${name})
  endif()
endforeach()

add_test(NAME ops_unknown_instruction_set COMMAND test_ops "the instruction set*")
set_tests_properties(ops_unknown_instruction_set PROPERTIES
  ENVIRONMENT GRADWEAVE_ISA=sparc PASS_REGULAR_EXPRESSION "GRADWEAVE_ISA is 'sparc', but this processor")

# Only x86-64 has variants that a processor may lack. Sanitizers add initialisers of their own, and keep functions
# from being inlined.
if(GRADWEAVE_X86_64 AND NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize")
  foreach(name IN LISTS variants)
    add_test(NAME kernel_symbols_${name}
             COMMAND ${CMAKE_COMMAND} -DNM=${CMAKE_NM} -DVARIANT=${name} "-DOBJECTS=$<TARGET_OBJECTS:gradweave_kernels_${name}>"
                     -P ${CMAKE_CURRENT_SOURCE_DIR}/check_symbols.cmake)
  endforeach()
endif()
