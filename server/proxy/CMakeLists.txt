target_sources(weft_http PRIVATE forwarded_headers.cc mapping.cc path_readings.cc proxy.cc relay.cc tunnel.cc)
