target_sources(weft_http PRIVATE fibers.cc guard.cc history.cc page.cc pprof.cc profiles.cc
                                 requests.cc sched.cc log_level.cc trace.cc)
target_link_libraries(weft_http PRIVATE nlohmann_json::nlohmann_json)

include(${PROJECT_SOURCE_DIR}/cmake/page.cmake)
weft_embed_page(weft_http page/charts.js page/dom.js page/flame.js page/format.js page/health.js page/icon.svg
                page/index.html page/page.css page/page.js page/slow.js page/tenants.js ${WEFT_CHART_JS})
