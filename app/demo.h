// The live page's buttons, which only the weft program has.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include <weft/app.h>

namespace weft::detail {
class Buttons;
}  // namespace weft::detail

namespace weft::app {

/// Its arguments are the runtime for its clients, the main listener's URL, and the number of processors.
using ExperimentSource = std::function<std::shared_ptr<detail::Buttons>(Runtime&, std::string, int)>;

/// The public app::main, with experiments on its page.
int main(int argc, const char* const* argv, const Program& program, const ExperimentSource& experiments);

/// Those that use the /demo/* routes. It is part of the program, not of the library.
std::shared_ptr<detail::Buttons> demo_experiments(Runtime& runtime, std::string origin, int procs);

}  // namespace weft::app
