built_in_profiles = custom_target('built_in_profiles',
  input: files('../../profiles/csv.toml', '../../profiles/data.toml',
    '../../profiles/default.toml', '../../profiles/standard.toml'),
  output: 'built_in_profiles.cpp',
  command: [embed, '@OUTPUT@', '@INPUT@'])

policy_deps = [protocol_dep, toml_dep, json_dep, syscall_policy_dep, filters_dep]
policy_lib = static_library('policy',
  'command.cpp',
  'fields.cpp',
  'inputs.cpp',
  'installation.cpp',
  'job_root.cpp',
  'job_root_pinned.cpp',
  'keys.cpp',
  'mentioned_files.cpp',
  'paths.cpp',
  'pinned_search.cpp',
  'planner.cpp',
  'profile.cpp',
  'profile_source.cpp',
  'program_format.cpp',
  'program_search.cpp',
  'settings.cpp',
  'syscall_filter.cpp',
  'syscall_policy.cpp',
  built_in_profiles,
  dependencies: policy_deps)
policy_dep = declare_dependency(link_with: policy_lib, dependencies: policy_deps)
