udp_protocol = static_library('udp_protocol', 'udp_protocol.cc', dependencies: tandem_dep)
