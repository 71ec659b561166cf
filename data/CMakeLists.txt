# The clients of databases. Each is built only where its library is installed.

weft_library(data call/observed_call.cc)
target_link_libraries(weft_data PUBLIC weft::http PRIVATE Boost::context fmt::fmt)

if(TARGET weft_pq)
  weft_library(
    postgres
    postgres/connection.cc
    postgres/database.cc
    postgres/hosts.cc
    postgres/listener.cc
    postgres/session.cc
    postgres/shared_reader.cc
    postgres/sql_shape.cc
    postgres/statement.cc
    postgres/transaction.cc
    postgres/values.cc)
  target_link_libraries(weft_postgres PUBLIC weft::data PRIVATE weft_pq Boost::context fmt::fmt OpenSSL::SSL)
endif()

if(TARGET weft_hiredis)
  weft_library(redis redis/cache.cc redis/client.cc redis/commands.cc redis/connection.cc redis/shared_connection.cc)
  target_link_libraries(weft_redis PUBLIC weft::data PRIVATE weft_hiredis Boost::context fmt::fmt OpenSSL::SSL)
endif()
