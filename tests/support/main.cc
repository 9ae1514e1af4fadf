#define CATCH_CONFIG_RUNNER
#include "testing.h"

#if GRADWEAVE_CATCH_VERSION >= 3
#include <catch2/catch_session.hpp>
#endif

int main(int argc, char** argv) { return Catch::Session().run(argc, argv); }
