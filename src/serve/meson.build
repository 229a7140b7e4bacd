sqlite_dep = dependency('sqlite3', version: '>=3.37.0', required: get_option('serve'))
microhttpd_dep = dependency('libmicrohttpd', version: '>=0.9.71', required: get_option('serve'))
serve_enabled = sqlite_dep.found() and microhttpd_dep.found()
if not serve_enabled
  subdir_done()
endif

serve_deps = [base_dep, delegation_dep, json_dep, sqlite_dep, microhttpd_dep, dependency('threads')]
serve_lib = static_library('serve',
  'activity.cpp',
  'admin_commands.cpp',
  'options.cpp',
  'serve_command.cpp',
  'state_directory.cpp',
  'support.cpp',
  'api/documents.cpp',
  'api/gate.cpp',
  'api/routes.cpp',
  'api/submission.cpp',
  'db/database.cpp',
  'db/queue.cpp',
  'db/records.cpp',
  'db/tables.cpp',
  'db/tenants.cpp',
  'http/server.cpp',
  'http/sockets.cpp',
  'http/worker.cpp',
  'runner/attempt.cpp',
  'runner/attempt_files.cpp',
  'runner/catalog.cpp',
  'runner/sandbox_tool.cpp',
  'runner/scheduler.cpp',
  custom_target('serve_data', input: ['api/openapi.json', 'db/schema_1.sql'],
    output: 'serve_data.cpp', command: [embed, '@OUTPUT@', '@INPUT@']),
  dependencies: serve_deps)
serve_dep = declare_dependency(link_with: serve_lib, dependencies: serve_deps)
