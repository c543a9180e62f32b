#!/bin/sh -e
# shellcheck disable=SC2046,SC2086  # the flags are several words
protoc -I . -I "$(pkg-config --variable=protodir tandem)" --cpp_out=. --tandem_out=. greeter.proto
c++ -std=c++20 $(pkg-config --cflags tandem) -c greeter.pb.cc provider.cc consumer.cc
c++ provider.o greeter.pb.o $(pkg-config --libs tandem) $LDFLAGS -o provider
c++ consumer.o greeter.pb.o $(pkg-config --libs tandem) $LDFLAGS -o consumer
