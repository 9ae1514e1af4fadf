find_package(nlohmann_json REQUIRED)

add_executable(gradweave_command
  feeds.cc
  fill_projector.cc
  freeze_graph.cc
  list_graph.cc
  main.cc
  output.cc
  run_graph.cc
  scope_table.cc
  show_checkpoint.cc
  show_events.cc)
gradweave_configure(gradweave_command)
set_target_properties(gradweave_command PROPERTIES OUTPUT_NAME gradweave)
target_compile_definitions(gradweave_command PRIVATE GRADWEAVE_VERSION="${PROJECT_VERSION}")
target_link_libraries(gradweave_command PRIVATE gradweave::data gradweave::summary gradweave_app_support
                                                CLI11::CLI11 fmt::fmt nlohmann_json::nlohmann_json)
