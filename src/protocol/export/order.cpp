#include "protocol/export/order.hpp"

#include "base/failure.hpp"
#include "protocol/fields.hpp"

namespace sbx {
namespace {

constexpr std::string_view kOrderVersion = "sbx.export-order.v1";

// Every setting that travels this way has two values.
template <typename Choice>
Choice read_choice(FieldReader& fields) {
  return static_cast<Choice>(fields.flag());
}

}  // namespace

std::string encode_order(const ExportOrder& order) {
  const ExportRules& rules = order.rules;
  return FieldWriter()
      .text(kOrderVersion)
      .list(rules.allow)
      .list(rules.require)
      .number(static_cast<std::uint64_t>(rules.unlisted))
      .number(static_cast<std::uint64_t>(rules.partial))
      .number(static_cast<std::uint64_t>(rules.when))
      .number(static_cast<std::uint64_t>(rules.opaque))
      .number(rules.max_files)
      .number(rules.max_file_size)
      .number(rules.max_total)
      .number(rules.max_depth)
      .number(rules.csv.max_rows)
      .number(rules.csv.max_line)
      .number(static_cast<std::uint64_t>(rules.csv.formulas))
      .list(rules.csv.header)
      .list(order.planted_links)
      .list(order.planted_directories)
      .number(static_cast<std::uint64_t>(order.out_full))
      .bytes();
}

ExportOrder decode_order(std::string_view bytes) {
  FieldReader fields(bytes);
  if (fields.text() != kOrderVersion) fail("the export order is not {}", kOrderVersion);
  ExportOrder order;
  ExportRules& rules = order.rules;
  rules.allow = fields.list();
  rules.require = fields.list();
  rules.unlisted = read_choice<ExportRules::Unlisted>(fields);
  rules.partial = fields.flag();
  rules.when = read_choice<ExportRules::When>(fields);
  rules.opaque = fields.flag();
  rules.max_files = fields.number();
  rules.max_file_size = fields.number();
  rules.max_total = fields.number();
  rules.max_depth = fields.number();
  rules.csv.max_rows = fields.number();
  rules.csv.max_line = fields.number();
  rules.csv.formulas = read_choice<CsvRules::Formulas>(fields);
  rules.csv.header = fields.list();
  order.planted_links = fields.list();
  order.planted_directories = fields.list();
  order.out_full = fields.flag();
  fields.expect_end();
  return order;
}

}  // namespace sbx
