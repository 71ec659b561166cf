target_sources(weft_http PRIVATE cors.cc problem_details.cc rate_limit.cc)
