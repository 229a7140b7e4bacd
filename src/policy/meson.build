policy_deps = [protocol_dep, toml_dep, seccomp_dep]
policy_lib = static_library('policy',
  dependencies: policy_deps)
policy_dep = declare_dependency(link_with: policy_lib, dependencies: policy_deps)
