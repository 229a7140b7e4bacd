// Whatever the exporter sends, the launcher refuses it or keeps only what the rules allow.
#include "base/files.hpp"
#include "base/text.hpp"
#include "launcher/export/export_receiver.hpp"
#include "target.hpp"

void fuzz(std::string_view input) {
  const sbx::ExportRules rules{.allow = {"**/*.csv", "a.bin"},
                               .require = {"a.csv"},
                               .unlisted = sbx::ExportRules::Unlisted::kIgnore,
                               .partial = true,
                               .max_files = 3,
                               .max_file_size = 16,
                               .max_total = 24,
                               .max_depth = 2};
  sbx::ExportReceiver receiver(rules);
  sbx::ExportVerdict verdict;
  const bool believed = succeeds([&] {
    receiver.feed(input.substr(0, input.size() / 3));
    receiver.feed(input.substr(input.size() / 3));
    verdict = receiver.finish();
  });
  if (!believed) return;
  const std::string spool = sbx::try_reread(receiver.spool()).value_or("");
  require(spool.size() <= rules.max_total, "the spool is bounded");
  require(verdict.artifacts.size() <= rules.max_files, "the count is bounded");
  for (const sbx::Artifact& file : verdict.artifacts) {
    require(file.path.ends_with(".csv") && !file.path.starts_with('/') &&
                !file.path.starts_with("../") && sbx::escaped(file.path) == file.path,
            "a path is listed, relative and printable");
    require(sbx::sha256_of(spool.substr(file.spool_offset, file.length)) == file.sha256,
            "the digest is that of the spooled bytes");
  }
}
