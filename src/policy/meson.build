built_in_profiles = custom_target('built_in_profiles',
  input: files('../../profiles/csv.toml', '../../profiles/data.toml',
    '../../profiles/default.toml', '../../profiles/standard.toml'),
  output: 'built_in_profiles.cpp',
  command: [embed, '@OUTPUT@', '@INPUT@'])

policy_deps = [protocol_dep, toml_dep, json_dep, syscall_policy_dep, filters_dep]
policy_lib = static_library('policy',
  'plan/command/installation.cpp',
  'plan/command/launch.cpp',
  'plan/command/pinned_search.cpp',
  'plan/command/program_format.cpp',
  'plan/command/program_search.cpp',
  'plan/input_tree.cpp',
  'plan/inputs.cpp',
  'plan/job_root.cpp',
  'plan/job_root_pinned.cpp',
  'plan/mentioned_files.cpp',
  'plan/planner.cpp',
  'profile/fields.cpp',
  'profile/keys.cpp',
  'profile/profile.cpp',
  'profile/settings.cpp',
  'profile/source.cpp',
  'seccomp/syscall_filter.cpp',
  built_in_profiles,
  dependencies: policy_deps)
policy_dep = declare_dependency(link_with: policy_lib, dependencies: policy_deps)
