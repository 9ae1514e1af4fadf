find_package(CLI11 REQUIRED)

add_subdirectory(support)
add_subdirectory(command)
