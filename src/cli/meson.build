cli_deps = [launcher_dep, policy_dep, exporter_dep]
cli_lib = static_library('cli',
  dependencies: cli_deps)
cli_dep = declare_dependency(link_with: cli_lib, dependencies: cli_deps)
