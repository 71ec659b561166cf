target_sources(
  weft_http
  PRIVATE callback_context.cc
          cors_policy.cc
          counters.cc
          credentials.cc
          frozen_router.cc
          handler_call.cc
          hang_up.cc
          pipeline.cc
          request_log.cc
          request_report.cc
          route_table.cc
          router.cc
          server_span.cc
          trace_state.cc)
