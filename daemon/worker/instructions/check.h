/* Checks a launch of an instruction test, and traces a wrong digest to the operation behind it. */
#pragma once

#include "worker/instructions/launch.h"

/* Launches it on the inputs that it has. False, with its part concluded, unless all was right. */
bool check_launch(TestRun *test_run);
