relay = executable('relay', 'relay.cc', dependencies: greeter_dep)
