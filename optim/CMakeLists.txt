gradweave_room(optim USES core ops data summary SOURCES
  src/adam.cc
  src/combining.cc
  src/compile.cc
  src/feeder.cc
  src/fit.cc
  src/fit_state.cc
  src/model.cc
  src/objectives.cc
  src/optimizer.cc
  src/rules.cc
  src/schedules.cc
  src/world.cc)

add_subdirectory(mpi)
