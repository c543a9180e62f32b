sources += custom_target(input: 'metadata.proto', output: ['metadata.pb.h', 'metadata.pb.cc'],
  command: [protoc, '--proto_path=@CURRENT_SOURCE_DIR@/../..', '--proto_path', public_protos,
    '--cpp_out=@OUTDIR@/../..', 'framework/discovery/@PLAINNAME@'])

sources += files(
  'cache.cc',
  'instance_watcher.cc',
  'metadata.cc',
  'metadata_call.cc',
  'names.cc',
  'publisher.cc',
  'reconciler.cc',
  'servers.cc',
  'session.cc',
  'session_thread.cc',
  'settings.cc',
  'subscription.cc',
  'text_watch.cc',
)
