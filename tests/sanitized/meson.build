# The programs for the integration tests: the same objects, with shim.cpp linked in.
shim_dep = declare_dependency(link_whole: static_library('shim', 'shim.cpp', build_by_default: false),
  link_args: '-Wl,--wrap=syscall,--wrap=getrlimit64,--wrap=setrlimit64')

foreach name, hooks : {'sbx-exec': hooks_off_dep, 'sbx-exec-hooked': hooks_on_dep}
  executable(name, objects: sbx_exec.extract_all_objects(recursive: false),
    dependencies: [cli_dep, hooks, shim_dep], build_by_default: false)
endforeach
if serve_enabled
  executable('sbx-serve', objects: sbx_serve.extract_all_objects(recursive: false),
    dependencies: [serve_dep, hooks_off_dep, shim_dep], build_by_default: false)
endif
