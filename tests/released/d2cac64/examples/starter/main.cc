#include <weft/app.h>

#include "routes.h"

int main(int argc, char** argv) {
  return weft::app::main(argc, argv, {.name = "starter", .version = "0.1.0", .routes = add_routes});
}
