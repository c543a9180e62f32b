# A program on the released dubbo-go. Only the tests that run it need Go, so that is looked for when
# it is built. Without optimization and symbols it builds faster.
go_peer = custom_target(input: ['peer.go', 'go.mod', 'go.sum'], output: 'peer',
  command: [find_program('env'), 'CGO_ENABLED=0', 'go', '-C', meson.current_source_dir(), 'build',
    '-buildvcs=false', '-gcflags=all=-N -l -dwarf=false', '-ldflags=-s -w',
    '-o', meson.current_build_dir() / 'peer'])
