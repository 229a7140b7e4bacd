protocol_deps = [base_dep]
protocol_lib = static_library('protocol',
  dependencies: protocol_deps)
protocol_dep = declare_dependency(link_with: protocol_lib, dependencies: protocol_deps)
