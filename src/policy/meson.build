policy_deps = [protocol_dep, toml_dep, json_dep, syscall_policy_dep, filters_dep]
policy_lib = static_library('policy',
  'syscall_filter.cpp',
  dependencies: policy_deps)
policy_dep = declare_dependency(link_with: policy_lib, dependencies: policy_deps)
