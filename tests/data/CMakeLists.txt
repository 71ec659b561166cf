# It needs servers, so tests/e2e/test_databases.py runs it.
weft_test(data_test postgres_test.cc postgres_types_test.cc redis_test.cc HAS_DRIVER LIBRARIES weft::postgres weft::redis)
