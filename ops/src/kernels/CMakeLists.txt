find_package(Eigen3 REQUIRED NO_MODULE)

set(kernel_sources
  eigen_product.cc
  halve.cc
  images.cc
  maps.cc
  pack.cc
  panel_product.cc
  pooled_filter.cc
  random.cc
  reduce.cc
  softmax.cc
  table.cc
  transcendental.cc
  updates.cc
  winograd.cc)

# Compiles the kernels for one instruction set, with `lanes` floats in a vector. Further arguments are flags.
function(gradweave_kernel_variant name lanes)
  set(target gradweave_kernels_${name})
  add_library(${target} OBJECT ${kernel_sources})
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
  target_sources(gradweave_ops PRIVATE $<TARGET_OBJECTS:${target}>)
  set_property(GLOBAL APPEND PROPERTY GRADWEAVE_KERNEL_VARIANTS ${name})
endfunction()

include(CheckCXXSymbolExists)
check_cxx_symbol_exists(__x86_64__ "" GRADWEAVE_X86_64)
gradweave_kernel_variant(baseline 4)
if(GRADWEAVE_X86_64)
  gradweave_kernel_variant(v3 8 -march=x86-64-v3)
  gradweave_kernel_variant(v4 16 -march=x86-64-v4 -mprefer-vector-width=512)
endif()
if(GRADWEAVE_BUILD_TESTS)
  # AVX-512's blocking in the compiler's generic vectors, which run anywhere.
  gradweave_kernel_variant(emulated 16)
  set_property(SOURCE ../isa.cc TARGET_DIRECTORY gradweave_ops PROPERTY COMPILE_DEFINITIONS GRADWEAVE_EMULATED_KERNELS)
endif()
