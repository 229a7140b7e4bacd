#include "protocol/export/order.hpp"

#include "target.hpp"

void fuzz(std::string_view input) {
  sbx::ExportOrder order;
  if (!succeeds([&] { order = sbx::decode<sbx::ExportOrder>(input); })) return;
  require(sbx::encode(order) == input, "an order has one spelling");
}
