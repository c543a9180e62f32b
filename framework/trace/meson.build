sources += files('access_log.cc', 'log_files.cc')
sources += files('trace_settings.cc')

if nghttp2_dep.found()
  configure_file(output: 'version.h',
    configuration: {'TANDEM_VERSION': '"@0@"'.format(meson.project_version())})
  otlp_proto = custom_target(input: 'otlp.proto', output: ['otlp.pb.h', 'otlp.pb.cc'],
    command: [protoc, '--proto_path=@CURRENT_SOURCE_DIR@/../..', '--cpp_out=@OUTDIR@/../..',
      'framework/trace/@PLAINNAME@'])

  sources += otlp_proto
  sources += files('otlp_encoder.cc', 'otlp_exporter.cc', 'otlp_transport.cc')
else
  sources += files('otlp_absent.cc')
endif
