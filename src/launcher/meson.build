launcher_deps = [sandbox_dep, state_dep]
launcher_lib = static_library('launcher',
  'delivery.cpp',
  'destination.cpp',
  'export_receiver.cpp',
  dependencies: launcher_deps)
launcher_dep = declare_dependency(link_with: launcher_lib, dependencies: launcher_deps)
