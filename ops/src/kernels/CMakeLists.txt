find_package(Eigen3 REQUIRED NO_MODULE)

# Compiles the kernels for one instruction set, with `lanes` floats in a vector. Further arguments are flags.
function(gradweave_kernel_variant name lanes)
  set(target gradweave_kernels_${name})
  file(GLOB sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/*.cc)
  add_library(${target} OBJECT ${sources})
  gradweave_configure(${target})
  set_target_properties(${target} PROPERTIES INTERPROCEDURAL_OPTIMIZATION OFF UNITY_BUILD OFF)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/core/include)
  target_link_libraries(${target} PRIVATE Eigen3::Eigen)
  # Without CPUID, Eigen blocks for fixed cache sizes, so its bits do not depend on the processor's.
  target_compile_definitions(${target} PRIVATE GRADWEAVE_VARIANT=${name} GRADWEAVE_LANES=${lanes}
                             Eigen=gradweave_eigen_${name} EIGEN_DONT_PARALLELIZE EIGEN_NO_CPUID EIGEN_NO_DEBUG EIGEN_NO_IO)
  # Optimised in every build type, since inline functions that are not inlined are shared between variants.
  # A fuzzer learns nothing from their branches, and counting those would take most of its time.
  # GCC must fuse every multiply-add, or a sum's bits would depend on the size of the tile that it falls into.
  target_compile_options(${target} PRIVATE -O2 -fopenmp-simd -fno-fast-math -ffp-contract=fast -fno-math-errno
                         -fno-trapping-math -fwrapv -Wno-psabi ${ARGN}
                         $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized -Wno-uninitialized --param=avoid-fma-max-bits=0>
                         $<$<CXX_COMPILER_ID:Clang,AppleClang>:-Wno-pass-failed -fno-sanitize=fuzzer-no-link>)
  if(CMAKE_CXX_FLAGS MATCHES "-fsanitize")
    target_compile_definitions(${target} PRIVATE GRADWEAVE_SANITIZED)
  endif()
  set_property(GLOBAL APPEND PROPERTY GRADWEAVE_KERNEL_VARIANTS ${name})
endfunction()

include(CheckCXXSourceRuns)
include(CheckCXXSymbolExists)
check_cxx_symbol_exists(__x86_64__ "" GRADWEAVE_X86_64)
set(variants baseline)
if(GRADWEAVE_X86_64)
  set(host baseline)
  if(NOT CMAKE_CROSSCOMPILING AND (GRADWEAVE_BUILD_TESTS OR "host" IN_LIST GRADWEAVE_KERNELS))
    check_cxx_source_runs("int main() { return !__builtin_cpu_supports(\"avx2\"); }" GRADWEAVE_HOST_HAS_v3)
    check_cxx_source_runs("int main() { return !__builtin_cpu_supports(\"avx512vl\"); }" GRADWEAVE_HOST_HAS_v4)
  endif()
  foreach(name IN ITEMS v3 v4)
    if(GRADWEAVE_HOST_HAS_${name})
      set(host ${name})
    endif()
  endforeach()
  list(TRANSFORM GRADWEAVE_KERNELS REPLACE host ${host} OUTPUT_VARIABLE variants)
  list(REMOVE_DUPLICATES variants)
endif()

set(settings_baseline 4)
# By regions, GCC would spill a tile's sums in the innermost loop to keep what is needed after it.
set(settings_v3 8 -march=x86-64-v3 $<$<CXX_COMPILER_ID:GNU>:-fira-region=one>)
set(settings_v4 16 -march=x86-64-v4 -mprefer-vector-width=512)
foreach(name IN LISTS variants)
  if(NOT settings_${name})
    message(FATAL_ERROR "GRADWEAVE_KERNELS has '${name}', but the variants are baseline, v3, v4 and host")
  endif()
  gradweave_kernel_variant(${name} ${settings_${name}})
  target_sources(gradweave_ops PRIVATE $<TARGET_OBJECTS:gradweave_kernels_${name}>)
  string(TOUPPER ${name} macro)
  target_compile_definitions(gradweave_ops PRIVATE GRADWEAVE_HAS_${macro})
endforeach()
