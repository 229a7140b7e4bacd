#include "protocol/export/order.hpp"

#include "target.hpp"

void fuzz(std::string_view input) {
  sbx::ExportOrder order;
  if (!succeeds([&] { order = sbx::decode_order(input); })) return;
  require(sbx::encode_order(order) == input, "an order has one spelling");
}
