weft_test(tls_test client_test.cc exit_test.cc server_test.cc LIBRARIES weft::http Boost::context OpenSSL::SSL)

# It replaces time().
weft_test(tls_expiry_test expiry_test.cc LIBRARIES weft::http OpenSSL::SSL)
