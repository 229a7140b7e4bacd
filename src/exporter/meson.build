exporter_deps = [protocol_dep]
exporter_lib = static_library('exporter',
  dependencies: exporter_deps)
exporter_dep = declare_dependency(link_with: exporter_lib, dependencies: exporter_deps)
