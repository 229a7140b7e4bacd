cli_deps = [launcher_dep, policy_dep, exporter_dep, selftest_dep, store_dep, vm_dep]
cli_lib = static_library('cli',
  'arguments.cpp',
  'audit_command.cpp',
  'bundle_command.cpp',
  'closing_line.cpp',
  'commands.cpp',
  'doctor_command.cpp',
  'dry_run.cpp',
  'explanation.cpp',
  'exporter_role.cpp',
  'image_command.cpp',
  'options.cpp',
  'packer_role.cpp',
  'profile_command.cpp',
  'report.cpp',
  'report_file.cpp',
  'run.cpp',
  'selftest_command.cpp',
  'state_commands.cpp',
  'store_verbs.cpp',
  'vm_roles.cpp',
  dependencies: cli_deps)
cli_dep = declare_dependency(link_with: cli_lib, dependencies: cli_deps)

configure_file(output: 'version.hpp', configuration: {'SBX_VERSION': '"@0@"'.format(meson.project_version())})
