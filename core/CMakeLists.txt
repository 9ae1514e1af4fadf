find_package(OpenMP REQUIRED COMPONENTS CXX)

gradweave_room(core)
target_link_libraries(gradweave_core PRIVATE OpenMP::OpenMP_CXX)
