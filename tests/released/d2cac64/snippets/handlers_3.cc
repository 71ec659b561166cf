#include <weft/http/middleware.h>

void allow_the_app(weft::http::Router& routes) {
  routes.use(weft::http::cors({.origins = {"https://app.example"}, .credentials = true}));
}
