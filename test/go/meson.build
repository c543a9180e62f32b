# Only the tests that run these programs need Go, so that is looked for when they are built. Without
# optimization and symbols they build faster.
build_go = [find_program('env'), 'CGO_ENABLED=0', 'go', 'build', '-C']
go_flags = ['-buildvcs=false', '-gcflags=all=-N -l -dwarf=false', '-ldflags=-s -w', '-o']

# A program on the released dubbo-go.
go_peer = custom_target(input: ['peer.go', 'go.mod', 'go.sum'], output: 'peer',
  command: [build_go, meson.current_source_dir(), go_flags, meson.current_build_dir() / 'peer'])

# The OpenTelemetry Collector, in a release that still builds with the Go that `dev` installs.
go_collector = custom_target(input: ['collector/main.go', 'collector/go.mod', 'collector/go.sum'],
  output: 'otelcol',
  command: [build_go, meson.current_source_dir() / 'collector', go_flags,
    meson.current_build_dir() / 'otelcol'])
