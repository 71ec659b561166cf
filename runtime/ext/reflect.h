// Reading and writing the scalars of described types.
#pragma once

#include "runtime/reflect/scalars.h"
