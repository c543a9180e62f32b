sources += files('access_log.cc', 'log_files.cc')
