find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(Threads REQUIRED)
find_path(UTFCPP_INCLUDE_DIR utf8.h PATH_SUFFIXES utf8cpp NO_CMAKE_FIND_ROOT_PATH REQUIRED)

gradweave_room(core)
target_include_directories(gradweave_core SYSTEM PRIVATE ${UTFCPP_INCLUDE_DIR})
target_link_libraries(gradweave_core PRIVATE OpenMP::OpenMP_CXX Threads::Threads)

# GCC ships libbacktrace, and Clang finds GCC's. Its header lies among GCC's own, which Clang must not see.
execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=libbacktrace.a
                OUTPUT_VARIABLE backtrace_library OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
get_filename_component(backtrace_folder "${backtrace_library}" DIRECTORY)
if(backtrace_folder AND EXISTS ${backtrace_folder}/include/backtrace.h)
  set_source_files_properties(src/system/source_lines.cc PROPERTIES
    COMPILE_DEFINITIONS GRADWEAVE_BACKTRACE_HEADER="${backtrace_folder}/include/backtrace.h")
  target_link_libraries(gradweave_core PRIVATE backtrace)
  set_property(GLOBAL PROPERTY GRADWEAVE_BACKTRACE_FLAG " -lbacktrace")
else()
  message(STATUS "This compiler has no libbacktrace, so errors will not name the lines of a user's program")
endif()
# Under a sanitizer, Clang cannot vectorise the loops that ask for it.
target_compile_options(gradweave_core PRIVATE $<$<CXX_COMPILER_ID:Clang,AppleClang>:-Wno-pass-failed>)
