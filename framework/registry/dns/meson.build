sources += files('dns_store.cc')
