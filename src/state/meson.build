state_deps = [protocol_dep, json_dep]
state_lib = static_library('state',
  'audit.cpp',
  'journal.cpp',
  'journal_content.cpp',
  'lines.cpp',
  'recovery.cpp',
  'slot_queue.cpp',
  'slots.cpp',
  'state_directory.cpp',
  'temporaries.cpp',
  'delivery/cut_off.cpp',
  'delivery/list.cpp',
  'delivery/permissions.cpp',
  'delivery/renames.cpp',
  'delivery/turn.cpp',
  dependencies: state_deps)
state_dep = declare_dependency(link_with: state_lib, dependencies: state_deps)
