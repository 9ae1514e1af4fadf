gradweave_room(optim USES core ops data summary SOURCES
  src/adam.cc
  src/optimizer.cc
  src/rules.cc
  src/schedules.cc)
