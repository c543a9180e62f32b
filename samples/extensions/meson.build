extensions_sample = executable('extensions', 'extensions.cc', dependencies: greeter_dep)
