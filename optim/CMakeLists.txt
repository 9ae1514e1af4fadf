gradweave_room(optim USES core ops data summary)

# One batch for each folder, so that a hand-written loop links neither Model nor fit.
set_target_properties(gradweave_optim PROPERTIES UNITY_BUILD_MODE GROUP)
foreach(folder IN ITEMS distributed fit model objectives optimizers watch)
  file(GLOB batch CONFIGURE_DEPENDS src/${folder}/*.cc)
  list(FILTER batch EXCLUDE REGEX "/training_run.cc$") # The demos use it without fit.
  set_source_files_properties(${batch} PROPERTIES UNITY_GROUP ${folder})
endforeach()

add_subdirectory(mpi)
