find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(Threads REQUIRED)
find_path(UTFCPP_INCLUDE_DIR utf8.h PATH_SUFFIXES utf8cpp NO_CMAKE_FIND_ROOT_PATH REQUIRED)

gradweave_room(core)
target_include_directories(gradweave_core SYSTEM PRIVATE ${UTFCPP_INCLUDE_DIR})
target_link_libraries(gradweave_core PRIVATE OpenMP::OpenMP_CXX Threads::Threads)
