# A black-box client of the command line: it links neither launcher/ nor sandbox/.
selftest_deps = [policy_dep, toml_dep, json_dep]
selftest_lib = static_library('selftest',
  'child.cpp',
  'document.cpp',
  'endpoint.cpp',
  'fixture.cpp',
  'fixture_verbs.cpp',
  'interference.cpp',
  'ledger.cpp',
  'mock_network.cpp',
  'probe.cpp',
  'probe_files.cpp',
  'probe_load.cpp',
  'probe_network.cpp',
  'probe_process.cpp',
  'results.cpp',
  'runner.cpp',
  'step.cpp',
  'workspace.cpp',
  custom_target('ledger', input: 'ledger.toml', output: 'embedded_ledger.cpp',
    command: [embed, '@OUTPUT@', '@INPUT@']),
  dependencies: selftest_deps)
selftest_dep = declare_dependency(link_with: selftest_lib, dependencies: selftest_deps)
