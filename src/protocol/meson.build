protocol_deps = [base_dep]
protocol_lib = static_library('protocol',
  'export_order.cpp',
  'export_paths.cpp',
  'export_records.cpp',
  'fields.cpp',
  'channel.cpp',
  dependencies: protocol_deps)
protocol_dep = declare_dependency(link_with: protocol_lib, dependencies: protocol_deps)
