weft_test(config_test registry_test.cc settings_test.cc units_test.cc ONE_THREAD LIBRARIES weft::config)
