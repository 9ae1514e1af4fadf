cmake_minimum_required(VERSION 3.22)
project(gradweave VERSION 0.1.0 LANGUAGES CXX
        DESCRIPTION "A minimal deep-learning framework with graph logging built in")

option(GRADWEAVE_BUILD_APPS "Build the demos, the command and the benchmark" ${PROJECT_IS_TOP_LEVEL})
option(GRADWEAVE_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(GRADWEAVE_WERROR "Treat compiler warnings as errors" OFF)

if(PROJECT_IS_TOP_LEVEL)
  set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
  if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release)
  endif()
  find_program(CCACHE ccache)
  if(CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
    set(CMAKE_CXX_COMPILER_LAUNCHER ${CCACHE})
  endif()
endif()

include(cmake/Targets.cmake)
find_package(fmt REQUIRED)

add_subdirectory(core)
add_subdirectory(ops)
add_subdirectory(data)
add_subdirectory(optim)

add_library(gradweave_all INTERFACE)
add_library(gradweave::gradweave ALIAS gradweave_all)
target_link_libraries(gradweave_all INTERFACE gradweave::optim)

if(GRADWEAVE_BUILD_APPS)
  add_subdirectory(apps)
endif()
if(GRADWEAVE_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
