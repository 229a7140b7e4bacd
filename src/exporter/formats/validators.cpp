#include "exporter/formats/validators.hpp"

#include "exporter/formats/text.hpp"

namespace sbx {
namespace {

void read_to_the_end(Chunks& chunks) {
  while (!chunks.next().empty()) {
  }
}

MaybeFlaw validate_as_text(FileFormat format, Chunks& chunks, const CsvRules& rules) {
  TextChunks text(chunks);
  MaybeFlaw flaw;
  if (format == FileFormat::kCsv) flaw = validate_csv(text, rules);
  if (format == FileFormat::kJson) flaw = validate_json(text);
  if (format == FileFormat::kJsonLines) flaw = validate_json_lines(text);
  read_to_the_end(text);  // a flaw of the encoding comes first, wherever it is
  return text.flaw() ? text.flaw() : flaw;
}

}  // namespace

MaybeFlaw validate(FileFormat format, Chunks& chunks, const CsvRules& rules) {
  if (format == FileFormat::kPng) return validate_png(chunks);
  if (format != FileFormat::kOpaque) return validate_as_text(format, chunks, rules);
  read_to_the_end(chunks);
  return std::nullopt;
}

}  // namespace sbx
