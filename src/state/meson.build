state_deps = [protocol_dep, json_dep]
state_lib = static_library('state',
  'audit.cpp',
  'journal.cpp',
  'recovery.cpp',
  'slots.cpp',
  'state_directory.cpp',
  'temporaries.cpp',
  dependencies: state_deps)
state_dep = declare_dependency(link_with: state_lib, dependencies: state_deps)
