find_package(CLI11 REQUIRED)

add_subdirectory(support)
add_subdirectory(command)
add_subdirectory(demos)
add_subdirectory(examples)
add_subdirectory(bench)
