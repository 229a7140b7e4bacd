subdir('unit')

# The integration tests' second binary: the same objects, with the test hooks linked in.
executable('sbx-exec-hooked', objects: sbx_exec.extract_all_objects(recursive: false),
  dependencies: [cli_dep, hooks_on_dep],
  link_args: static_pie,
  build_by_default: false)

if sanitized
  subdir('sanitized')
endif
