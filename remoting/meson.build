sources += files(
  'dispatch/all_channel_handler.cc',
  'dispatch/builtin_dispatchers.cc',
  'dispatch/channel_event_runnable.cc',
  'exchange/exchange.cc',
  'exchange/link.cc',
  'exchange/link_sending.cc',
  'exchange/pending_calls.cc',
  'loop/event_loop.cc',
  'loop/handles.cc',
  'loop/loop_group.cc',
  'tls/tls_options.cc',
  'transport/back_pressure.cc',
  'transport/connection.cc',
  'transport/connection_tls.cc',
  'transport/connector.cc',
  'transport/memory_scheduler.cc',
  'transport/outbox.cc',
  'transport/read_lease.cc',
  'transport/server.cc',
  'transport/settings.cc',
  'transport/sniffer.cc',
  'transport/socket.cc',
  'transporter.cc',
)

if openssl_dep.found()
  sources += files('tls/context.cc', 'tls/credentials.cc', 'tls/identities.cc', 'tls/session.cc')
else
  sources += files('tls/tls_absent.cc')
endif
