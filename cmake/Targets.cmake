# Settings that every target of this project shares. None of them but C++20 reaches a user's targets.
function(gradweave_configure target)
  target_compile_features(${target} PUBLIC cxx_std_20)
  set_target_properties(${target} PROPERTIES CXX_EXTENSIONS OFF POSITION_INDEPENDENT_CODE ON
                                             UNITY_BUILD ${GRADWEAVE_UNITY} UNITY_BUILD_BATCH_SIZE 12)
  # Options are structs whose unnamed fields keep their defaults, which -Wextra would report.
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wno-missing-field-initializers
                                           $<$<BOOL:${GRADWEAVE_WERROR}>:-Werror>)
  if(GRADWEAVE_UNITY)
    # GCC takes each file of a batch for a header, which others might include.
    target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
  endif()
  if(fmt_VERSION VERSION_GREATER_EQUAL 12)
    # We write for fmt 9, where core.h has fmt::format, and a format string has no get() but converts to a view.
    target_compile_definitions(${target} PRIVATE FMT_DEPRECATED_HEAVY_CORE FMT_DEPRECATED=)
  endif()
endfunction()

# One library room: include/ is public, src/ is private, and internal/ is for the rooms that use it. Files are
# compiled in batches, so even the names that are local to a file must differ within a room.
#   gradweave_room(NAME [EXCEPT <folder of src/ with a target of its own>] USES <room>...)
function(gradweave_room name)
  cmake_parse_arguments(ROOM "" "EXCEPT" "USES" ${ARGN})
  set(target gradweave_${name})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} src/*.cc)
  list(FILTER sources EXCLUDE REGEX "^src/${ROOM_EXCEPT}/")
  add_library(${target} ${sources})
  add_library(gradweave::${name} ALIAS ${target})
  gradweave_configure(${target})
  target_include_directories(${target} PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
                                       PRIVATE src internal)
  target_link_libraries(${target} PRIVATE fmt::fmt)
  # A user's project without a build type would otherwise get a library that is many times slower.
  target_compile_options(${target} PRIVATE $<$<CONFIG:>:-O2>)
  set_property(GLOBAL APPEND PROPERTY GRADWEAVE_ROOMS ${name})
  foreach(room IN LISTS ROOM_USES)
    target_link_libraries(${target} PUBLIC gradweave::${room})
    target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/${room}/internal)
  endforeach()
endfunction()
