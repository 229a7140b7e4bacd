scdoc = find_program('scdoc', required: false)
if not scdoc.found()
  subdir_done()
endif

pages = [
  'sbx-exec.1',
  'sbx-profile.5',
  'sbx-report.5',
]
if serve_enabled
  pages += 'sbx-serve.8'
endif

foreach page : pages
  custom_target(page, input: page + '.scd', output: page,
    command: scdoc, feed: true, capture: true,
    install: true, install_dir: get_option('mandir') / 'man' + page.split('.')[1])
endforeach
