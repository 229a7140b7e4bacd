#include "base/own_image.hpp"

#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <span>

namespace sbx {

void release_start_up_pages() {
  dl_iterate_phdr(
      [](dl_phdr_info* image, std::size_t /*size*/, void* /*data*/) {
        const std::size_t page = getpagesize();
        for (const auto& segment : std::span(image->dlpi_phdr, image->dlpi_phnum)) {
          if (segment.p_type != PT_LOAD || (segment.p_flags & PF_W) != 0) continue;
          const std::size_t start = (image->dlpi_addr + segment.p_vaddr) / page * page;
          madvise(reinterpret_cast<void*>(start), segment.p_memsz / page * page, MADV_DONTNEED);
        }
        return 1;  // the executable comes first
      },
      nullptr);
}

}  // namespace sbx
