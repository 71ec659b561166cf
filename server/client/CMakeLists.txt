target_sources(
  weft_http
  PRIVATE call.cc
          client.cc
          client_span.cc
          connection_pool.cc
          forward_proxy.cc
          headers.cc
          line_ends.cc
          outgoing.cc
          response_parser.cc
          response_reader.cc
          retry.cc
          upload.cc
          upstream_connection.cc
          upstream_metrics.cc)
