sources += files('access_log.cc', 'log_files.cc', 'span_filters.cc', 'trace_parent.cc')
