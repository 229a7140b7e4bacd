# wire/ is what crosses. host/ runs in the launcher, guest/ as a guest's PID 1, and exporter/ inside
# the exporter's confinement.
vm_deps = [launcher_dep, policy_dep, exporter_dep]
vm_lib = static_library('vm',
  'exporter/volume_tree.cpp',
  'guest/boot.cpp',
  'guest/guest_init.cpp',
  'guest/guest_plan.cpp',
  'guest/host_link.cpp',
  'guest/pack_out.cpp',
  'host/diagnosis.cpp',
  'host/image.cpp',
  'host/input_bridge.cpp',
  'host/machine.cpp',
  'host/machine_plan.cpp',
  'host/monitor.cpp',
  'host/qemu.cpp',
  'host/session.cpp',
  'host/snapshots.cpp',
  'host/testimony.cpp',
  'host/vm_backend.cpp',
  'host/volumes.cpp',
  'wire/frames.cpp',
  'wire/volume.cpp',
  cpp_args: '-DSBX_VERSION="@0@"'.format(meson.project_version()),
  dependencies: vm_deps)
vm_dep = declare_dependency(link_with: vm_lib, dependencies: vm_deps)
