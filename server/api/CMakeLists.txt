target_sources(weft_http PRIVATE api.cc inputs.cc openapi.cc)
