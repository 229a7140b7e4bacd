#include "exporter/formats/validators.hpp"

#include "exporter/formats/text.hpp"

namespace sbx {
namespace {

void read_to_the_end(Chunks& chunks) {
  while (!chunks.next().empty()) {
  }
}

Finding validate_as_text(FileFormat format, Chunks& chunks, const CsvRules& rules) {
  TextChunks text(chunks);
  Finding finding;
  if (format == FileFormat::kCsv) finding = validate_csv(text, rules);
  if (format == FileFormat::kJson) finding = validate_json(text);
  if (format == FileFormat::kJsonLines) finding = validate_json_lines(text);
  read_to_the_end(text);  // a flaw of the encoding comes first, wherever it is
  return text.finding() ? text.finding() : finding;
}

}  // namespace

Finding validate(FileFormat format, Chunks& chunks, const CsvRules& rules) {
  if (format == FileFormat::kPng) return validate_png(chunks);
  if (format != FileFormat::kOpaque) return validate_as_text(format, chunks, rules);
  read_to_the_end(chunks);
  return std::nullopt;
}

}  // namespace sbx
